# shellcheck shell=sh
# This part clears the copies of the config that the provisioner and the platform keep. Each place is a target with a
# file of its own, and its function sets SCRUB_OUTCOME to done, absent or failed.

# scrub_if_due clears each target once. A target that failed is tried again at the next boot.
scrub_if_due() {
	if has_state scrubbed && ! grep -q failed "$STATE_DIR/scrubbed"; then
		return 0
	fi
	#if cloud-init
	wait_for_cloud_init
	# Once the bundle is gone, no later boot could tell that this one was cut short.
	ensure_outcome
	#end

	all_outcomes=''
	for target in $SCRUB_TARGETS; do
		SCRUB_OUTCOME=$(print_earlier_outcome "$target")
		if [ -z "$SCRUB_OUTCOME" ] || [ "$SCRUB_OUTCOME" = failed ]; then
			scrub_target "$target"
		fi
		say "scrub $target: $SCRUB_OUTCOME"
		all_outcomes="$all_outcomes,\"$target\":\"$SCRUB_OUTCOME\""
	done
	printf '%s' "${all_outcomes#,}" | save_news scrubbed
}

scrub_target() {
	case $1 in
	filesystem) scrub_filesystem ;;
	guestinfo) scrub_guestinfo ;;
	esac
}

# note_scrub_failure records that a step failed. The scrub goes on, to clear as much as it can.
note_scrub_failure() {
	SCRUB_OUTCOME=failed
}

# print_earlier_outcome TARGET prints nothing for a target that has not been tried.
print_earlier_outcome() {
	sed -n "s/.*\"$1\":\"\([a-z]*\)\".*/\1/p" "$STATE_DIR/scrubbed" 2>/dev/null
}
