# shellcheck shell=sh
# This part repeats a step until it has a final result, or until the hold ends. The hold is the time for which the
# agent may keep its caller waiting. A function whose name begins with try_ makes one attempt, and is given to retry.

# The hold ends at this uptime. While it is empty, the agent waits for as long as it takes.
hold_ends_at=''

# uptime_seconds is the agent's clock, because the wall clock may jump by decades during a first boot.
uptime_seconds() {
	read -r uptime _ </proc/uptime
	echo "${uptime%.*}"
}

# start_hold SECONDS
start_hold() {
	hold_ends_at=$(($(uptime_seconds) + $1))
}

has_hold() {
	[ -n "$hold_ends_at" ]
}

seconds_of_hold_left() {
	echo "$((hold_ends_at - $(uptime_seconds)))"
}

# step_timeout MOST prints how many seconds a step may take without outlasting the hold. It is from 1 to MOST.
step_timeout() {
	timeout=$1
	if has_hold; then
		timeout=$(seconds_of_hold_left)
	fi
	if [ "$timeout" -gt "$1" ]; then
		timeout=$1
	elif [ "$timeout" -lt 1 ]; then
		timeout=1
	fi
	echo "$timeout"
}

# retry COMMAND... repeats the command while it returns TRY_AGAIN, and returns its last result. The pauses are 1, 2,
# 4 and 8 seconds, and 15 from then on. The command must not call retry itself.
retry() {
	pause=1
	while true; do
		"$@"
		attempt_result=$?
		if [ "$attempt_result" -ne "$TRY_AGAIN" ]; then
			return "$attempt_result"
		fi
		if has_hold && [ "$pause" -ge "$(seconds_of_hold_left)" ]; then
			return "$TRY_AGAIN"
		fi
		sleep "$pause"
		pause=$((pause < 8 ? pause * 2 : 15))
	done
}
