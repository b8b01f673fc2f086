# The Intel and AMD machines of `boot`: QEMU with the performance counters of x86-pmu.c.
#
# Real: Debian's unmodified kernel, and so the drivers' sysfs, event maps, constraints, scheduling,
# group checks, top-down groups, hybrid PMUs, sampling, NMI watchdog, RAPL, C-states and AMD's uncore.
# `instructions` is exact by mode too, except that each round of a REP counts as one.
#
# Not real: every other count. An event counts at a rate for each instruction, or outside the core for
# each nanosecond. The files of rates/ list CODE=RATE, where CODE is the event as perf's rNNNN.
# An event that is not listed has the rate (1000 + CODE % 9973) / 1e6. An offcore event's CODE is
# 0xb7 + (offcore_rsp << 16), and `frontend` and `ldlat` are added at bit 32. `pkg`, `cores` and `ram`
# are watts, of which socket n draws n + 1 times as many. Cores are in C6 a quarter of the time.
#
# Absent: PEBS, LBR, IBS, TSX, APERF, Intel's uncore but for skx's memory channels, errata, and any
# effect of one thread on another.

architecture=amd64
compiler=cc
host_packages=(build-essential dpkg-dev meson ninja-build pkg-config libglib2.0-dev libpixman-1-dev
    zlib1g-dev seabios qemu-system-data)
flavour=amd64
default_linux=6.12
module_files=('*/arch/x86/events/*' '*/powercap/*')
# The kernel's messages go to the first serial port.
output_device=/dev/ttyS1
qemu=$cache/qemu-x86
devices=()

intel() {
    cpu="Westmere,level=0x1a,model=$1,stepping=$2,model-id=Emulated Intel $3"
    modules=(rapl intel-cstate)
    rate_files=(intel "${@:4}")
}

amd() {
    cpu="EPYC,-avx,-avx2,-fma,-f16c,-svm,xlevel=0x80000022,family=25,model=$1,stepping=1,model-id=Emulated AMD $2"
    modules=(rapl)
    rate_files=(amd "${@:3}")
}

case $model in
    skx) intel 0x55 4 Skylake-SP server skx ;;
    icx) intel 0x6a 6 'Ice Lake-SP' server icx ;;
    spr) intel 0x8f 8 'Sapphire Rapids' server golden-cove profiles ;;
    # Linux 6.12 reads its energy only through TPMI, a device that is not emulated.
    gnr) intel 0xad 1 'Granite Rapids' golden-cove profiles && modules=(intel-cstate) ;;
    adl) intel 0x97 2 'Alder Lake' golden-cove adl ;;
    zen3) amd 0x01 'Zen 3' ;;
    zen4) amd 0x11 'Zen 4' zen4 ;;
    *) fail "there is no model $model" ;;
esac
if [ "$model" = skx ] && [ "$sockets" = 1 ]; then
    modules+=(intel-uncore)
    for device in 0x2014,addr=8.0 0x2040,addr=a.0,multifunction=on 0x2042,addr=a.2 0x2046,addr=a.6; do
        devices+=(-device "skx-uncore,part=$device")
    done
fi

configure_qemu() (
    enter_private_apt
    apt-get "${apt[@]}" source -qq --download-only qemu
    rm -rf "$qemu" && dpkg-source -q -x --no-copy qemu_7.2*.dsc "$qemu" && cd "$qemu"
    # Four instructions go to x86-pmu.c, and each ends its translated block.
    printf 'DEF_HELPER_1(pmu_%s, void, env)\n' cpuid rdmsr wrmsr rdpmc >> target/i386/helper.h
    sed -i -E '/gen_helper_rdpmc/{n;d}' target/i386/tcg/translate.c
    sed -i -E 's/gen_helper_(cpuid|rdmsr|wrmsr|rdpmc)(.*)/gen_helper_pmu_\1\2 s->base.is_jmp = DISAS_EOB_NEXT;/' \
        target/i386/tcg/translate.c
    # It is told when QEMU runs another CPU, and of each change of privilege level.
    sed -i -e '/osdep.h/a void pmu_enter(CPUState *), pmu_leave(CPUState *);' \
        -e '/icount_prepare_for_run/a pmu_enter(cpu);' -e '/icount_process_data/a pmu_leave(cpu);' \
        accel/tcg/tcg-accel-ops-rr.c
    sed -i -e '/define I386_CPU_H/a void pmu_settle(CPUArchState *);' -e '/if HF_CPL_MASK/i pmu_settle(env);' target/i386/cpu.h
    echo "i386_softmmu_ss.add(files('x86-pmu.c'))" >> target/i386/tcg/sysemu/meson.build
    touch target/i386/tcg/sysemu/x86-pmu.c
    sed -i /NEED_FDT/d configs/targets/x86_64-softmmu.mak
    echo CONFIG_I440FX=y > configs/devices/x86_64-softmmu/pmu.mak
    mkdir b && cd b
    ../configure --target-list=x86_64-softmmu --without-default-features --without-default-devices \
        --with-devices-x86_64=pmu --enable-tcg --disable-install-blobs --disable-werror --disable-debug-info \
        --with-git-submodules=ignore --extra-cflags='-O1 -w' > configure.log
)

need_emulator() {
    [ "$(uname -m)" = x86_64 ] || fail "the x86 models need an x86-64 host"
    local copy=$qemu/target/i386/tcg/sysemu/x86-pmu.c
    [ -f "$qemu/b/build.ninja" ] || configure_qemu
    cmp -s "$machines/x86-pmu.c" "$copy" || cp "$machines/x86-pmu.c" "$copy"
    [ "$qemu/b/qemu-system-x86_64" -nt "$copy" ] || ninja --quiet -C "$qemu/b" qemu-system-x86_64
}

# QEMU 7.2's CMPXCHG16B can leave rubbish in the flags, on which the kernel panics: hence -cx16.
emulate() {
    X86_PMU_MODEL=$model X86_PMU_RATES=$(paste -sd, "$root/etc/rates") timeout "$time_limit" \
        "$qemu/b/qemu-system-x86_64" -L /usr/share/seabios -L /usr/share/qemu -nodefaults -display none \
        -no-reboot -accel tcg -icount "shift=$shift,sleep=off" -m 1536 -cpu "$cpu,-hypervisor,-cx16" "${devices[@]}" \
        -smp "$cpus,sockets=$sockets,threads=$threads" -serial "file:$work/log" -serial "file:$work/output" \
        -kernel "$kernel" -initrd "$work/initrd" -append "console=ttyS0 quiet nokaslr mitigations=off \
            dis_ucode_ldr tsc=reliable tsc_early_khz=1000000 no_timer_check cryptomgr.notests $command_line"
}
