# shellcheck shell=sh
# This part keeps what the agent must remember from one run to the next, as files in STATE_DIR.
#
# These files are empty. Each is a flag, which is set if the file exists.
#   attested       The attestation key needs no further try.
#   checked-in     The check-in is complete.
#   directory-due  The cluster's directory is still to be fetched.
#   ended          The machine was revoked or deleted, so the timer sends no more reports.
#   files-written  The secret files are on the disk.
#   refused        The check-in failed for good, so the background does not try again.
#   report-due     There is news that the service has not heard.
#
# These files hold a value.
#   addresses      The addresses that `status --address` gave, one a line.
#   ak.pub         The public half of the attestation key.
#   failed         The message that `status --failed` gave.
#   key            The machine key.
#   scrubbed       The outcome of each scrub, as the members of a JSON object.
#   withheld       The reason why the service withheld the secret files.

has_state() {
	[ -f "$STATE_DIR/$1" ]
}

# set_flag NAME sets a flag without flushing it. If the file cannot be made, the shell ends the agent.
set_flag() {
	: >"$STATE_DIR/$1"
}

remove_state() {
	rm -f "$STATE_DIR/$1"
}
