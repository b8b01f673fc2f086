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
shoot() { sleep 0.6 && echo "@@ $1 $columns" && tmux capture-pane -e -p -N && echo "@@"; }

# CGROUP PAUSE COMMAND: runs the command in that cgroup again and again.
service() {
    mkdir -p "/sys/fs/cgroup/$1"
    sh -c "echo \$\$ > /sys/fs/cgroup/$1/cgroup.procs; while :; do $3; sleep $2; done" >/dev/null &
    services="$services $1"
}
stop_services() { for name in $services; do echo 1 > "/sys/fs/cgroup/$name/cgroup.kill"; done; }

seq 40000 | shuf > numbers
container=docker-$(sha256sum numbers | cut -c1-64).scope
service system.slice/backup.service 1.1 'gzip -9 < /usr/bin/perf'
service system.slice/reports.service 1.5 'sort -n numbers numbers'
service "system.slice/$container" 0 'load faults-per-s 20000 999'
service "system.slice/$container" 0 'load crowd 101 4 999'
service system.slice/verify.service 0 'while cat /usr/bin/tmux; do sleep 0.6; done | sha256sum'
service user.slice/session-1.scope 0 'while cat numbers; do sleep 1.7; done | awk "{ seen[\$1]++ }"'
service user.slice/session-1.scope 2.3 'load threads 4 9000'

screen 140 36 'pmtop -d 0.25'
sleep 0.5 && press R C-u && write demo.jsonl && press Enter
sleep 12 && press R g g
shoot overview
press 4 && sleep 8 && shoot cgroups
press 1 g / && write load && press Enter d && shoot details
press Escape Escape g = && write 'faults-per-minstr = 1e6 * page-faults / instru' && shoot formula
press Escape 5 && write fault && sleep 5 && shoot events
stop_services

screen 140 36 'pmtop replay demo.jsonl --by name'
press '}' '}' '}' '}' '}' '}' '}' '}' && shoot replay
screen 100 24 'pmtop replay demo.jsonl --by name'
press '}' '}' '}' '}' '}' '}' '}' '}' && shoot light
screen 80 24 'pmtop replay demo.jsonl --by name --ascii --no-color'
press '}' '}' '}' '}' '}' '}' '}' '}' && shoot ascii

cp /usr/local/bin/frames-before frames
screen 140 30 "pmtop -d 0.25 -e uprobe:./frames:brighten,page-faults,kernel-share,instructions -- ./frames"
sleep 4 && press b && sleep 1
rm frames && cp /usr/local/bin/frames-after frames
press r && sleep 3 && shoot baseline
tmux kill-server
