/* The spc-hw serial bridge, for an ATmega328P at 16 MHz (Arduino Uno or Nano).
 *
 * Photodiode on A0, trigger on D2. docs/bridge.md describes the protocol.
 * Interrupts take the samples into a ring, and the main loop sends them.
 * Tested in simavr only.
 */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <util/atomic.h>
#include <util/crc16.h>
#include <util/setbaud.h>

enum { VERSION = 1, SYNC = 0xA5, HELLO = 'H', START = 'S', DATA = 'D' };
enum { PACKET_RECORDS = 32, RING_RECORDS = 512 };
#define TRIGGER_BIT (1u << 13)
#define GAP_BIT (1u << 14)
#define IRREGULAR_BIT (1u << 15)

/* The payload of START. Times are in ticks of timer 1, which are 0.5 us. */
static struct {
    uint8_t triggered, rising, clock_shift, conversions;
    uint16_t period, delay, gap;
} plan;

static volatile uint16_t ring[RING_RECORDS];
static volatile uint16_t taken; /* the low half of the number of records so far */
static uint32_t sent;

/* While sampling, only the interrupts touch these. */
static uint16_t record, next_flags, last_trigger;
static uint8_t conversions_left;
static bool in_frame;

static inline void begin_record(uint16_t flags)
{
    if (conversions_left) { /* too soon after the last one, which is then not to be trusted */
        record |= IRREGULAR_BIT;
        return;
    }
    ADCSRA |= _BV(ADSC);
    record = flags;
    conversions_left = plan.conversions;
}

ISR(INT0_vect)
{
    uint16_t now = TCNT1;
    if (!plan.triggered) {
        next_flags = TRIGGER_BIT;
        return;
    }
    OCR1A = now + plan.delay;
    OCR1B = now + plan.gap;
    TIFR1 = _BV(OCF1A) | _BV(OCF1B);
    TIMSK1 = plan.gap ? _BV(OCIE1A) | _BV(OCIE1B) : _BV(OCIE1A);
    uint16_t slack = plan.period / 8;
    if (in_frame && (uint16_t)(now - last_trigger - plan.period + slack) > 2 * slack)
        next_flags = IRREGULAR_BIT;
    last_trigger = now;
    in_frame = true;
}

/* The light has settled after a trigger or, when running free, a period has passed. */
ISR(TIMER1_COMPA_vect)
{
    begin_record(next_flags);
    next_flags = 0;
    if (plan.triggered)
        TIMSK1 &= ~_BV(OCIE1A);
    else
        OCR1A += plan.period;
}

/* No trigger has come for longer than one lost trigger would explain: this is the gap. */
ISR(TIMER1_COMPB_vect)
{
    begin_record(GAP_BIT);
    TIMSK1 = 0;
    in_frame = false;
}

ISR(ADC_vect)
{
    record += ADC;
    if (--conversions_left) {
        ADCSRA |= _BV(ADSC);
    } else {
        uint16_t number = taken;
        ring[number % RING_RECORDS] = record;
        taken = number + 1;
    }
}

static void stop(void)
{
    ATOMIC_BLOCK(ATOMIC_FORCEON) {
        EIMSK = 0;
        TIMSK1 = 0;
        ADCSRA &= ~_BV(ADIE);
    }
    loop_until_bit_is_clear(ADCSRA, ADSC);
    sent = taken = next_flags = conversions_left = in_frame = 0;
}

static void start(void)
{
    /* The first conversion takes twice as long as the others, so spend it now. */
    ADCSRA = _BV(ADEN) | _BV(ADSC) | plan.clock_shift;
    loop_until_bit_is_clear(ADCSRA, ADSC);
    ATOMIC_BLOCK(ATOMIC_FORCEON) {
        ADCSRA = _BV(ADEN) | _BV(ADIF) | _BV(ADIE) | plan.clock_shift;
        EICRA = plan.rising ? _BV(ISC01) | _BV(ISC00) : _BV(ISC01);
        EIFR = _BV(INTF0);
        EIMSK = _BV(INT0);
        if (!plan.triggered) {
            OCR1A = TCNT1 + plan.period;
            TIFR1 = _BV(OCF1A);
            TIMSK1 = _BV(OCIE1A);
        }
    }
}

/* Bytes from the host wait here, because sending a packet takes longer than the UART can hold. */
static volatile uint8_t inbox[32], inbox_end;

ISR(USART_RX_vect)
{
    inbox[inbox_end++ % sizeof inbox] = UDR0;
}

static void put(uint8_t byte)
{
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = byte;
}

static uint16_t put_checked(uint16_t crc, uint8_t byte)
{
    put(byte);
    return _crc_xmodem_update(crc, byte);
}

static void send(uint8_t kind, const void *payload, uint8_t length)
{
    put(SYNC);
    uint16_t crc = put_checked(put_checked(0xFFFF, kind), length);
    for (const uint8_t *byte = payload; length--; byte++)
        crc = put_checked(crc, *byte);
    put(crc >> 8);
    put(crc);
}

static void greet(void)
{
    const uint8_t version = VERSION;
    stop();
    send(HELLO, &version, 1);
}

static void obey(uint8_t kind, const uint8_t *payload, uint8_t length)
{
    if (kind == HELLO) {
        greet();
    } else if (kind == START && length == sizeof plan) {
        stop();
        memcpy(&plan, payload, length);
        bool valid = plan.clock_shift >= 4 && plan.clock_shift <= 7 && plan.conversions >= 1 &&
                     plan.conversions <= 8;
        if (valid)
            start();
        send(START, &plan, valid ? sizeof plan : 1);
    }
}

/* A damaged packet is dropped. The host repeats a request until it is answered. */
static void receive(uint8_t byte)
{
    static uint8_t packet[3 + sizeof plan + 2], size;
    if (size == 0 && byte != SYNC)
        return;
    packet[size++] = byte;
    if (size == 3 && byte > sizeof plan) {
        size = 0;
    } else if (size > 3 && size == packet[2] + 5) {
        uint16_t crc = 0xFFFF;
        for (uint8_t i = 1; i < size; i++)
            crc = _crc_xmodem_update(crc, packet[i]);
        if (crc == 0)
            obey(packet[1], packet + 3, packet[2]);
        size = 0;
    }
}

/* Send a full packet, or whatever there is once timer 0 has run over, which takes 16 ms. */
static void send_records(void)
{
    uint16_t waiting;
    ATOMIC_BLOCK(ATOMIC_FORCEON) {
        waiting = taken - (uint16_t)sent;
    }
    if (waiting > RING_RECORDS - PACKET_RECORDS) { /* the host sees the counter jump */
        sent += waiting;
        return;
    }
    if (!waiting || (waiting < PACKET_RECORDS && bit_is_clear(TIFR0, TOV0)))
        return;
    TCNT0 = 0;
    TIFR0 = _BV(TOV0);

    struct {
        uint32_t first;
        uint16_t records[PACKET_RECORDS];
    } data;
    uint8_t count = waiting < PACKET_RECORDS ? waiting : PACKET_RECORDS;
    data.first = sent;
    for (uint8_t i = 0; i < count; i++)
        data.records[i] = ring[((uint16_t)sent + i) % RING_RECORDS];
    sent += count;
    send(DATA, &data, sizeof data.first + 2 * count);
}

int main(void)
{
    UBRR0 = UBRR_VALUE;
    UCSR0A = USE_2X ? _BV(U2X0) : 0;
    UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
    PORTD = _BV(PD2); /* with the pull-up, a loose trigger cable gives no edges */
    ADMUX = _BV(REFS0); /* A0, against the supply */
    DIDR0 = _BV(ADC0D);
    TCCR0B = _BV(CS02) | _BV(CS00);
    TCCR1B = _BV(CS11);
    greet();
    for (uint8_t inbox_start = 0;;) {
        while (inbox_start != inbox_end)
            receive(inbox[inbox_start++ % sizeof inbox]);
        send_records();
    }
}
