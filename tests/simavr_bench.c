/* Runs the bridge's firmware in simavr, with its UART on a pty whose name it prints.
 *
 * Usage: simavr_bench FIRMWARE.elf PERIOD_US TRIGGERS MASKS
 * 20 ms after the host's START, it gives TRIGGERS pulses, in frames of MASKS with a gap of
 * 2.5 periods. 10 us after pulse n, the input goes to (n * 37 % 4000 + 500) mV. It is 100 mV in a gap.
 */
#include <avr_adc.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <fcntl.h>
#include <pty.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int host;

static void to_host(avr_irq_t *irq, uint32_t value, void *context)
{
    uint8_t byte = value;
    while (write(host, &byte, 1) != 1)
        usleep(100);
}

static void run_until(avr_t *avr, double us)
{
    while (avr->cycle < us * 16)
        if (avr_run(avr) >= cpu_Done)
            exit(1);
}

int main(int argc, char **argv)
{
    double period = atof(argv[2]);
    int triggers = atoi(argv[3]), masks = atoi(argv[4]), far_end;
    struct termios raw = {0};
    cfmakeraw(&raw);
    raw.c_cflag |= CREAD;
    openpty(&host, &far_end, NULL, &raw, NULL);
    fcntl(host, F_SETFL, O_NONBLOCK);
    fprintf(stderr, "%s\n", ttyname(far_end));

    elf_firmware_t firmware = {0};
    elf_read_firmware(argv[1], &firmware);
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    avr_load_firmware(avr, &firmware);
    avr->frequency = 16000000;
    avr->vcc = avr->avcc = avr->aref = 5000;
    uint32_t flags = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), to_host, NULL);
    avr_irq_t *input = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT);
    avr_irq_t *light = avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0);
    avr_irq_t *trigger = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 2);

    double now = 1000;
    run_until(avr, now);
    avr_raise_irq(trigger, 0);
    for (uint8_t byte, previous = 0;; run_until(avr, now += 20)) {
        if (read(host, &byte, 1) != 1)
            continue;
        avr_raise_irq(input, byte);
        int starting = previous == 0xA5 && byte == 'S';
        previous = byte;
        if (!starting)
            continue;
        while (read(host, &byte, 1) == 1) {
            run_until(avr, now += 20);
            avr_raise_irq(input, byte);
        }
        now += 20000;
        for (int n = 0; n < triggers; n++, now += period) {
            run_until(avr, now);
            avr_raise_irq(trigger, 1);
            run_until(avr, now + 10);
            avr_raise_irq(light, n * 37 % 4000 + 500);
            run_until(avr, now + 20);
            avr_raise_irq(trigger, 0);
            if (n % masks == masks - 1) {
                run_until(avr, now + period + 10);
                avr_raise_irq(light, 100);
                now += 2.5 * period;
            }
        }
    }
}
