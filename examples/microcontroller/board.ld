/* The weights are read-only data, so they stay in flash. */
MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 1M
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 256K
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  .data : { data_start = .; *(.data*) data_end = .; } > ram AT > flash
  .bss : { zeros_start = .; *(.bss*) zeros_end = .; } > ram
  data_image = LOADADDR(.data);
  stack_top = ORIGIN(ram) + LENGTH(ram);
}
