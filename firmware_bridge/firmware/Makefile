# make, then make flash PORT=/dev/ttyACM0. Old Nano bootloaders need UPLOAD_BAUD=57600.
BAUD ?= 1000000
PORT ?= /dev/ttyACM0
UPLOAD_BAUD ?= 115200
OUT ?= build

$(OUT)/bridge.hex: bridge.c
	mkdir -p "$(OUT)"
	avr-gcc -mmcu=atmega328p -DF_CPU=16000000UL -DBAUD=$(BAUD)UL -DBAUD_TOL=3 \
		-std=gnu11 -O2 -Wall -Wextra -Werror -o "$(OUT)/bridge.elf" $<
	avr-objcopy -O ihex "$(OUT)/bridge.elf" "$@"

flash: $(OUT)/bridge.hex
	avrdude -p atmega328p -c arduino -P $(PORT) -b $(UPLOAD_BAUD) -U flash:w:$<:i

# Always built anew, so that a changed BAUD takes effect.
.PHONY: flash $(OUT)/bridge.hex
