# shellcheck shell=sh
# This part sets the constants, settings and folders that every other part reads.

set -u
umask 077
export LC_ALL=C

# These are the agent's exit statuses, and its functions return them too.
# shellcheck disable=SC2034 # Other parts read them.
readonly FAILED=1 WRONG_USAGE=2 TRY_AGAIN=75 INTERRUPTED=143

# find_agent_dir sets AGENT_DIR to the folder that holds this script, which is /etc/kindling on a machine.
find_agent_dir() {
	AGENT_DIR=$(
		case $0 in
		*/*) cd "${0%/*}/" || exit ;;
		esac
		pwd
	)
}

# has_program NAME tests whether a program is installed.
has_program() {
	command -v "$1" >/dev/null
}

has_systemd() {
	[ -d /run/systemd/system ]
}

# load_settings reads the two files that Settings.Files in agent.go writes. It clears each name first, so that no
# setting can come from the environment.
# shellcheck disable=SC2034 # Other parts read the settings.
load_settings() {
	KINDLING_MACHINE_NAME='' KINDLING_MACHINE_ID='' KINDLING_CLUSTER=''
	endpoint='' proxy='' noproxy='' units='' interval=0
	#if cloud-init role trust tpm files sealed scrub
	owes_files='' scrub='' sign_for='' trust='' sealed='' tpm='' refresh=''
	#end
	if [ ! -r "$AGENT_DIR/agent.env" ]; then
		die "cannot read $AGENT_DIR/agent.env: run this as root, on a machine that was not told to forget"
	fi
	# shellcheck source=/dev/null
	. "$AGENT_DIR/machine.env"
	# shellcheck source=/dev/null
	. "$AGENT_DIR/agent.env"

	SERVICE_URL=$endpoint
	SERVICE_PROXY=$proxy
	UNPROXIED_HOSTS=$noproxy
	CONFIG_UNITS=$units
	#if cloud-init role trust tpm files sealed scrub
	AWAITS_SECRET_FILES=$owes_files
	SCRUB_TARGETS=$scrub
	SIGNING_REGION=$sign_for
	HAS_TRUST=$trust
	IS_SEALED=$sealed
	USES_TPM=$tpm
	REFRESHES_SECRETS=$refresh
	#end
	# This is in seconds, and 0 on a machine that has no timer.
	STATUS_INTERVAL=$interval
}

# make_state_dir makes STATE_DIR, which lasts across boots. It is named after the machine's ID, so that a disk that
# was cloned or provisioned again does not pass for the machine that it was.
make_state_dir() {
	STATE_DIR=$AGENT_DIR/state/$KINDLING_MACHINE_ID
	if [ ! -d "$STATE_DIR" ]; then
		mkdir -p "$STATE_DIR"
	fi
}

# make_work_dir makes WORK_DIR, which lasts for this run. It prefers /run, which is in memory, because the folder
# holds secrets.
make_work_dir() {
	WORK_DIR=$(mktemp -d /run/kindling.XXXXXX 2>/dev/null)
	if [ -z "$WORK_DIR" ]; then
		WORK_DIR=$(mktemp -d) || return
	fi
	trap 'rm -rf "$WORK_DIR"' EXIT
	trap 'exit "$INTERRUPTED"' HUP INT TERM
}
