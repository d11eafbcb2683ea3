# shellcheck shell=bash
# Containers without an engine, for a check that `isolated` runs. Each host has an address on one
# bridge, and a directory of its name as its root. Commands run there as an ordinary user, who can
# write only to the host's volume.

if (($$ != 1)); then
    echo "Run this through deploy/check, which gives it namespaces of its own." >&2
    exit 1
fi

deploy=$(dirname "$(realpath -- "${BASH_SOURCE[0]}")")/..
user=$(sed --quiet 's/^USER //p' "$deploy/Dockerfile")
declare -A address=()
umask 022
shopt -s nullglob
trap '(($? == 0)) || tail --verbose --lines 20 ./*.log </dev/null >&2' EXIT

mount --types tmpfs none /run
ip link set lo up
ip link add bridge0 up type bridge
ip address add 192.0.2.254/24 dev bridge0
echo "127.0.0.1 localhost" >hosts

fail() {
    echo "$*" >&2
    exit 1
}

# HOST NAME...: connects HOST, which the others then know by these names.
add_host() {
    local index=$((${#address[@]} + 1))
    address[$1]=192.0.2.$index
    echo "${address[$1]} ${*:2}" >>hosts
    ip netns add "$1"
    ip link add "veth$index" up master bridge0 type veth peer name eth0 netns "$1"
    ip -netns "$1" -batch - <<<"address add ${address[$1]}/24 dev eth0
        link set eth0 up
        link set lo up"
    install --directory --owner "${user%:*}" --group "${user#*:}" "$1.volume"
    mkdir --parents "$1/etc"
    touch "$1.env" "$1/etc/hosts"
    mount --bind hosts "$1/etc/hosts"
    mount --mkdir --bind "$1.volume" "$1/var/lib/skidway"
    mount --mkdir --types proc none "$1/proc"
    mount --mkdir --types sysfs --read-only none "$1/sys"
}

# HOST BINARIES: gives HOST a root like the image's, with this machine's libraries.
add_image() {
    local dir binary
    mkdir --parents "$1"/{etc/skidway,usr/bin}
    cp "$deploy/container.properties" "$1/etc/skidway/server.properties"
    for dir in /lib /lib64 /usr/lib; do
        [[ ! -d $dir ]] || mount --mkdir --bind --read-only "$dir" "$1$dir"
    done
    while read -r binary; do
        touch "$1/usr/bin/$binary"
        mount --bind --read-only "$2/$binary" "$1/usr/bin/$binary"
    done <"$deploy/binaries"
}

# HOST COMMAND...: with the variables in HOST.env.
on() {
    local variables
    mapfile -t variables <"$1.env"
    ip netns exec "$1" setpriv --no-new-privs env --ignore-environment PATH=/usr/bin "${variables[@]}" \
        unshare --root "$1" --wd /var/lib/skidway --setuid "${user%:*}" --setgid "${user#*:}" "${@:2}"
}

# HOST COMMAND...
start_on() {
    { on "$@" </dev/null &>"$1.log" || echo "$1" >ended; } &
}

# WHAT COMMAND...
wait_until() {
    local deadline=$((SECONDS + 120))
    until "${@:2}" &>waiting.log; do
        [[ ! -e ended ]] || fail "$(<ended) has ended."
        ((SECONDS < deadline)) || fail "Gave up waiting until $1."
        sleep 0.1
    done
}

# HOST [PATH]: asks from within, since a node may listen on loopback alone.
is_ready() {
    ip netns exec "$1" curl --silent --fail --max-time 5 --noproxy '*' "http://127.0.0.1:9404${2:-/ready}"
}

# HOST FLAG...: a record to each of three partitions, and back.
round_trip() {
    local partition
    on "$1" skidway topic create --topic greetings --partitions 3 "${@:2}"
    for partition in 0 1 2; do
        echo "hello $partition" | on "$1" skidway produce --topic greetings --partition "$partition" "${@:2}"
    done
    on "$1" skidway consume --topic greetings --from-beginning --max-messages 3 --timeout-ms 60000 "${@:2}" |
        sort | diff <(printf 'hello %s\n' 0 1 2) -
}
