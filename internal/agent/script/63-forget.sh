# shellcheck shell=sh
# This part makes a machine forget who it is, so that its disk can become an image.

command_forget() {
	# The units start only while this file exists, so it goes first.
	rm -f "$AGENT_DIR/agent.env" || die "run this as root"
	if has_systemd; then
		systemctl stop 'kindling-*'
	fi
	SCRUB_OUTCOME='done'
	#if files sealed
	# A run that was stopped may have left copies of secret files beside them.
	for old_state_dir in "$AGENT_DIR"/state/*; do
		# shellcheck disable=SC2034 # The next two steps read it.
		STATE_DIR=$old_state_dir
		remove_abandoned_work_dir
		discard_stages
	done
	#end
	# The flag `installed` stays, or cloud-init's copy of the bundle would bring the identity back at the next boot.
	for state_file in "$AGENT_DIR"/state/*/*; do
		if [ "${state_file##*/}" != installed ]; then
			wipe_and_remove "$state_file"
		fi
	done
	for own_file in checkin-secret machine.env ak.priv ak.pub directory.json hosts known_hosts ca-fingerprint; do
		wipe_and_remove "$AGENT_DIR/$own_file"
	done
	#if cloud-init
	remove_hold_link
	#end
	sync
	if [ "$SCRUB_OUTCOME" = failed ]; then
		die "some files under $AGENT_DIR could not be removed"
	fi
	say "this machine has no key and no identity now; its config and secret files are still on the disk"
}
