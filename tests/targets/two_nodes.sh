#!/usr/bin/env bash
# Runs the suite in this folder on a Ray of two nodes, and kills the second while it works.
# Start it in new network and process namespaces, which then hold the head and end with it.
set -euo pipefail
notes=$1

ip link set lo up
unshare --net sleep 300 &
other=$!
until [ "$(readlink /proc/$other/ns/net)" != "$(readlink /proc/self/ns/net)" ]; do sleep 0.1; done
ip link add name near type veth peer name far netns $other
ip address add 10.9.0.1/24 dev near
ip link set near up
nsenter --target $other --net sh -c \
  'ip link set lo up && ip address add 10.9.0.2/24 dev far && ip link set far up'

ray start --head --node-ip-address 10.9.0.1 --port 6399 --num-cpus 1 --include-dashboard false \
  --object-store-memory 100000000 --temp-dir /tmp/ray-two-nodes

# The second node cannot see the suite's folder, and all its processes end with the first of them.
nsenter --target $other --net unshare --pid --fork --kill-child --mount-proc sh -c \
  'suite=$PWD && cd / && mount -t tmpfs none "$suite" && NODE=second exec ray start --block \
   --address 10.9.0.1:6399 --node-ip-address 10.9.0.2 --num-cpus 1 --object-store-memory 100000000' &
node=$!
until ray status --address 10.9.0.1:6399 2>/dev/null | grep -q '/2.0 CPU'; do sleep 0.5; done

(until [ -e "$notes/second" ]; do sleep 0.05; done && kill -KILL $node && touch "$notes/killed") &
seatrial run --ray 10.9.0.1:6399
