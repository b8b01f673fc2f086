/* Sets apart the code that the table of processes does not run, so that it stays out of memory.
 *
 * The compiler mixes that with the rest, and the kernel maps 64 KiB around each page that is touched.
 * Each function has a section with its mangled name. A pattern that matches too little or too much
 * costs only memory, which `benches/monitors crowd` shows. */
SECTIONS {
  .text.rare : {
    /* Functions and their symbols */
    *(.text.*cpp_demangle* .text.*gimli*read* .text.*addr2line* .text.*framehop* .text.*backtrace_rs*)
    *(.text.*pmtop*symbols* .text.*linux*profile* .text.*model*functions* .text.*model*calls*)
    /* Recordings and printed output */
    *(.text.*recording*schema* .text.*recording*reader* .text.*recording*writer* .text.*commands*replay*)
    *(.text.*serde_json* .text.*serde_core*3ser* .text.*miniz_oxide* .text.*flate2* .text.*ruzstd* .text.*csv*)
    /* The other commands */
    *(.text.*commands*serve* .text.*prometheus* .text.*hyper* .text.*tokio* .text.*http*)
    *(.text.*commands*stat* .text.*report*stat* .text.*commands*compare* .text.*commands*import*)
    *(.text.*pmtop7explain* .text.*pmtop..explain* .text.*commands*explain* .text.*report*explain* .text.*doctor*)
    *(.text.*clap_complete* .text.*clap_mangen* .text.*toml_edit* .text.*metrics*save* .text.*encoding_rs*)
    /* The other collectors */
    *(.text.*collect*threads* .text.*collect*switches* .text.*collect*inherited* .text.*collect*4proc*)
    *(.text.*linux*accounts* .text.*linux*meter* .text.*linux*regions*)
    /* The other pages */
    *(.text.*pages*details* .text.*pages*events* .text.*pages*why* .text.*pages*editor* .text.*pages*help*)
    *(.text.*pages*function* .text.*pages*flame* .text.*pages*range*)
    /* Of the standard library: stable sorts of many items, channels without room, and debugging output */
    *(.text.*sort6stable* .text.*heapsort* .text.*mpmc4zero* .text.*fmt..Debug*)
  }
} INSERT BEFORE .text;
