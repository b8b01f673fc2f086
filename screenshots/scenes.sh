# Runs in the guest: starts the workloads, drives pmtop in tmux, and prints each screen.
export COLORTERM=truecolor
hostname demo
date -s '2026-01-15 14:02:00' >/dev/null

screen() { # COLUMNS LINES COMMAND
    tmux kill-server 2>/dev/null && sleep 1
    tmux -u -f /dev/null new -d -x "$1" -y "$2" "$3" \; set status off \; set -s escape-time 0
    size "$1" "$2"
}
size() { columns=$1 && tmux resize-window -x "$1" -y "$2" && sleep 0.3; }
press() { for key; do tmux send-keys "$key" && sleep 0.1; done; }
write() { tmux send-keys -l "$1"; }
await() { for _ in $(seq 30); do tmux capture-pane -p | grep -q "$1" && return; sleep 0.3; done; }
shoot() { sleep 0.6 && echo "@@ $1 $columns" && tmux capture-pane -e -p -N && echo "@@"; }

# CGROUP PAUSE COMMAND: runs the command in that cgroup again and again.
service() {
    mkdir -p "/sys/fs/cgroup/$1"
    sh -c "echo \$\$ > /sys/fs/cgroup/$1/cgroup.procs; while :; do $3; sleep $2; done" >/dev/null &
    services="$services $1"
}
stop_services() { for name in $services; do echo 1 > "/sys/fs/cgroup/$name/cgroup.kill"; done; }

seq 12000 | shuf > numbers
head -c 400000 /usr/bin/perf > blob
container=docker-$(sha256sum numbers | cut -c1-64).scope
named() { cp "/usr/local/bin/$2" "$1"; }
named indexer profiles; named renderer profiles; named parser profiles; named importer load; named ledger trouble
echo +cpu > /sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/system.slice && echo +cpu > /sys/fs/cgroup/system.slice/cgroup.subtree_control
service system.slice/index.service 0 './indexer stalled 99999'
service system.slice/render.service 0 './renderer efficient 99999'
service system.slice/parse.service 0 './parser branchy 99999'
echo 40 > /sys/fs/cgroup/system.slice/parse.service/cpu.weight
echo '12000 100000' > /sys/fs/cgroup/system.slice/render.service/cpu.max
service system.slice/backup.service 0.35 'gzip -9 < blob'
service system.slice/verify.service 0 'while cat blob; do sleep 0.2; done | sha256sum'
service "system.slice/$container" 0 './ledger mutex 6'
service user.slice/session-1.scope 0 'while cat numbers; do sleep 0.7; done | awk "{ seen[\$1]++ }"'
# For the baseline: a program that gets better.
service system.slice/import.service 0 './importer faults-per-s 30000 7; ./importer faults-per-s 4000 999'

screen 150 30 "pmtop -d 0.25 --theme dark"
sleep 3 && shoot overview
press R C-u && write demo.jsonl && press Enter && sleep 3
press 4 && sleep 2 && shoot cgroups
press 1 && sleep 1 && press R / && write renderer && press Enter && sleep 0.6 && press d && shoot details
press Escape Escape = && write 'mpki = 1000 * cache-mises / instructions' && await 'did you mean' && shoot formula
press Escape 5 && write 'l2 miss' && shoot events
stop_services

named search profiles
screen 120 20 "pmtop -d 0.25 --theme dark --by function -e cpu-percent,ipc,cache-miss-ratio,branch-miss-ratio -- ./search mixed 99999"
sleep 4 && shoot functions

screen 120 36 "pmtop -d 0.25 --theme dark --by process -e cpu-percent -- ./indexer stalled 99999"
sleep 1.5 && press w && sleep 9 && shoot why

replay() { screen "$1" "$2" "pmtop replay demo.jsonl $3" && write "$4"; }
replay 140 30 '--theme dark --sort page-faults' ' ' && sleep 1 && write '^' && shoot replay
replay 140 24 '--theme dark -e cpu-percent,ipc,page-faults --sort page-faults --filter er' '}}}}' && sleep 1 && write 'b}}}' && sleep 1 && write 'B}}}' && shoot baseline
replay 100 24 '--theme light' '}}}}}}' && shoot light
replay 80 24 '--ascii --no-color' '}}}}}}' && shoot ascii
tmux kill-server
