# The Arm machine of `boot`: QEMU's own Neoverse N1, with 6 general counters and a cycle counter.
# It counts only instructions and cycles, one of each a nanosecond, and has no NMI watchdog.

architecture=arm64
compiler=aarch64-linux-gnu-gcc
host_packages=(qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
flavour=cloud-arm64
default_linux=6.1
module_files=()
modules=()
rate_files=()
# It has one serial port, so the kernel is kept quiet.
output_device=/dev/ttyAMA0

need_emulator() { :; }

emulate() {
    timeout "$time_limit" qemu-system-aarch64 -M virt,gic-version=3 -cpu neoverse-n1 -smp "$cpus" -m 2048 \
        -icount "shift=$shift,sleep=off" -nic none -display none -no-reboot -serial "file:$work/output" \
        -kernel "$kernel" -initrd "$work/initrd" -append "console=ttyAMA0 loglevel=0 $command_line"
}
