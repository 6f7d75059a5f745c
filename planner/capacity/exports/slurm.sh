#!/bin/sh
# Brings Slurm's reservations in line with Ridgeline's bookings, which are listed at the end.
# Run it as a Slurm operator. It changes only what differs, ends no job, and fails if a difference is left.
{ # The shell reads up to the last brace first, so a download that was cut short does nothing.
set -fu
export TZ=UTC # Slurm reads and writes times as local.
unset SLURM_TIME_FORMAT SINFO_PARTITION SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS \
  SQUEUE_STATES SQUEUE_USERS

# Prints "ACTION NAME PARTITION ARGUMENTS" for each reservation that is not as the bookings say.
# In the partitions $1, those that have not begun are made again, whether or not they differ.
differences() {
  in_slurm=$(scontrol --oneliner show reservation) && nodes=$(sinfo --all --exact --noheader -o 'nodes %R %X %Y') || {
    echo "Cannot read Slurm's reservations. $in_slurm" >&2
    return 1
  }
  printf '%s\n' "$nodes" "$in_slurm" "$bookings" |
    awk -v now="$(date +%Y-%m-%dT%H:%M:%S)" -v again=" $1 " -v whole=" $whole_partitions " -v sizes="$gpus_per_node" '
    function parse(text, into,    words, count, i, at) {
      split("", into)
      count = split(text, words, " ")
      for (i = 1; i <= count; i++)
        if (at = index(words[i], "=")) into[substr(words[i], 1, at - 1)] = substr(words[i], at + 1)
    }
    BEGIN { parse(sizes, gpus) }
    $1 == "nodes" && (!($2 in cores) || $3 * $4 < cores[$2]) { cores[$2] = $3 * $4 }
    { parse($0, want); name = want["ReservationName"] }
    $1 ~ /^ReservationName=cap-[0-9]+$/ { held[name] = $0 }
    $3 == "delete" || ($3 == "create" && want["EndTime"] <= now) { given_up[name] = 1; next }
    $3 == "create" {
      wanted[name] = 1
      partition = want["PartitionName"]
      has_begun = want["StartTime"] == "now" || want["StartTime"] <= now
      # Slurm 22.05 cannot reserve GPUs, so part of a node is that share of its cores.
      if (is_part = ("TRES" in want)) {
        want["NodeCnt"] = 1
        want["CoreCnt"] = int(cores[partition] * substr(want["TRES"], length("gres/gpu=") + 1) / gpus[partition])
        if (!want["CoreCnt"]) want["CoreCnt"] = 1
      }
      terms = "EndTime=" want["EndTime"] " Accounts=" want["Accounts"] " Flags=" want["Flags"]
      shape = "StartTime=" (has_begun ? "now" : want["StartTime"]) " PartitionName=" partition \
        " NodeCnt=" want["NodeCnt"] (is_part ? " CoreCnt=" want["CoreCnt"] : "")
      if (!(name in held)) { print "create", name, partition, shape, terms; next }
      parse(held[name], has)
      same_shape = has["PartitionName"] == partition && has["NodeCnt"] == want["NodeCnt"] &&
        (is_part ? has["CoreCnt"] == want["CoreCnt"] : has["CoreCnt"] >= cores[partition] * want["NodeCnt"]) &&
        (has["StartTime"] == want["StartTime"] || (has_begun && has["State"] == "ACTIVE"))
      same_terms = has["EndTime"] == want["EndTime"] && has["Accounts"] == want["Accounts"] "" &&
        has["Flags"] ~ /IGNORE_JOBS/ && has["Flags"] ~ /MAGNETIC/
      # Slurm refuses to update a reservation that shares its node.
      if (!same_shape || (is_part && !same_terms) || (!has_begun && index(again, " " partition " ")))
        print "replace", name, partition, shape, terms
      else if (!same_terms) print "update", name, partition, terms
    }
    END {
      for (name in held) {
        parse(held[name], has)
        if (name in given_up || (!(name in wanted) && index(whole, " " has["PartitionName"] " ")))
          print "delete", name, has["PartitionName"]
      }
    }'
}

# Slurm deletes no reservation that a job names, and kills the jobs in one that ends. So the jobs are taken out first.
# Those that run go on. Those that wait are held, or they would start outside any booking.
remove() {
  for job in $(squeue --all --noheader --reservation="$1" --states=PENDING,RUNNING,CONFIGURING -o %A:%T:%Q); do
    id=${job%%:*}
    case $job in
      *:PENDING:0) waiting="$waiting $id:$1:keep" ;;
      *:PENDING:*) scontrol uhold "$id" && waiting="$waiting $id:$1:release" ;;
      *) echo "Job $id runs on, outside $1." ;;
    esac
    scontrol update JobId="$id" ReservationName=
  done
  scontrol delete ReservationName="$1" && echo "Reservation deleted: $1"
}

# Gives each job that waited its reservation back, if that was made again.
return_jobs() {
  for job in $waiting; do
    id=${job%%:*} name=${job#*:}
    if ! scontrol update JobId="$id" ReservationName="${name%:*}" 2>/dev/null; then
      echo "Job $id is held, since ${name%:*} is gone. Start it with: scontrol release $id"
    elif [ "${name#*:}" = release ]; then
      scontrol release "$id"
    fi
  done
}

# Frees nodes before it takes any, and takes them in the order of the starts, which packs them best.
change() {
  for step in remove update create; do
    while read -r action name _ arguments; do
      case $step:$action in
        remove:delete | remove:replace) remove "$name" ;;
        update:update) printf '%s: ' "$name" && scontrol update ReservationName="$name" $arguments ;;
        create:create | create:replace) scontrol create ReservationName="$name" $arguments ;;
      esac
    done <<END
$1
END
  done
}

apply() {
  bookings=$(cat) waiting=
  trap return_jobs EXIT
  left=$(differences '') || exit
  if [ -n "$left" ]; then
    change "$left"
    left=$(differences '') || exit # Slurm may also have reserved fewer nodes than it was asked for, and said nothing.
  fi
  if [ -n "$left" ]; then
    echo "Later reservations may hold the nodes that are needed, so those are made again."
    left=$(differences "$(echo "$left" | awk '$1 != "delete" { printf "%s ", $3 }')") || exit
    change "$left"
    left=$(differences '') || exit
  fi
  if [ -n "$left" ]; then
    printf 'Slurm still differs from the bookings. Left to do:\n%s\n' "$left" >&2
    exit 1
  fi
  echo "Slurm agrees with the bookings."
}

gpus_per_node=@gpus_per_node
whole_partitions=@whole_partitions # All their bookings are listed, so any other cap-NUMBER in them is deleted.
apply <<'BOOKINGS'
@{commands}BOOKINGS
}
