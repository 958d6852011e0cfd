# shellcheck shell=sh
# This part swaps rotated secret files for the old ones, all or none, and reloads their units.
#
# The state file swap is written before the first rename, and is the list of secret files as it will be. Renaming it to
# secret-files is the one step that makes the swap count. A run that finds it puts the old files back.

# A service that cannot use its new files may take a moment to fail, after systemd has called its reload a success.
readonly SETTLING_SECONDS=2

# This is not 0 once undo_swap has met a file that it cannot put back.
undo_result=0

# swap_secret_files acts on the reply to a refresh. It leaves its result in the secrets' failure.
swap_secret_files() {
	if ! read_secret_files; then
		note_secrets_failure "cannot keep the rotated secrets: is $WORK_DIR full?"
		return 0
	fi
	: >"$WORK_DIR/reloaded"
	: >"$WORK_DIR/starting"
	if try_swap; then
		clear_secrets_failure
	elif has_state swap; then
		undo_swap "$WORK_DIR/reloaded" reload_again || return 0
		for_each_unit "$WORK_DIR/starting" reload_without_waiting
	fi
	clean_up_after_swap
}

try_swap() {
	if [ ! -s "$WORK_DIR/files" ]; then
		return 0
	fi
	for_each_secret_file "$WORK_DIR/files" take_secret_step stage_beside_old_file || return
	for_each_secret_file "$WORK_DIR/files" print_secret_unit | sort -u >"$WORK_DIR/units"
	begin_swap || fail_for_state || return
	for_each_secret_file "$WORK_DIR/files" take_secret_step place_file || return
	for_each_unit "$WORK_DIR/units" reload_unit || return
	if [ -s "$WORK_DIR/reloaded" ]; then
		sleep "$SETTLING_SECONDS"
	fi
	for_each_unit "$WORK_DIR/reloaded" confirm_unit_runs || return
	mv -f "$STATE_DIR/swap" "$STATE_DIR/secret-files" || fail_for_state || return
	sync_paths "$STATE_DIR"
	for_each_secret_file "$WORK_DIR/files" tell_new_version
}

stage_beside_old_file() {
	stage_secret_file "$1"
	keep_old_file
}

begin_swap() {
	for_each_secret_file "$STATE_DIR/secret-files" print_unless_rotated >"$WORK_DIR/swap" || return
	cat "$WORK_DIR/files" >>"$WORK_DIR/swap" || return
	save_file "$STATE_DIR/swap-files" 600 <"$WORK_DIR/files" || return
	for_each_unit "$WORK_DIR/units" print_if_running | save_file "$STATE_DIR/swap-units" 600 || return
	save_file "$STATE_DIR/swap" 600 <"$WORK_DIR/swap"
}

print_unless_rotated() {
	if ! cut -d ' ' -f 6- "$WORK_DIR/files" | grep -qxF -e "$SECRET_PATH"; then
		printf '%s\n' "$SECRET_VERSION $SECRET_MODE $SECRET_OWNER $SECRET_GROUP $SECRET_UNIT $SECRET_PATH"
	fi
}

print_if_running() {
	case $(print_unit_state "$1") in
	active | activating | reloading) printf '%s\n' "$1" ;;
	esac
}

fail_for_state() {
	note_secrets_failure "cannot note the new versions of the secret files: is $AGENT_DIR full or read-only?"
	return "$FAILED"
}

tell_new_version() {
	say "$SECRET_PATH now has version $SECRET_VERSION"
}

# for_each_unit FILE STEP runs `STEP UNIT` for each line of the file, and stops at the first that fails.
for_each_unit() {
	while read -r unit_at_hand; do
		"$2" "$unit_at_hand" </dev/null || return
	done <"$1"
}

# reload_unit UNIT reloads a unit that runs, or restarts it if it cannot reload. One that is still starting may be
# failing over and over, or waiting for this run, so the swap does not depend on it. One that does not exist is a
# failure, since the service that was meant would go on with the old secret unnoticed.
reload_unit() {
	case $(print_unit_state "$1") in
	active | reloading)
		printf '%s\n' "$1" >>"$WORK_DIR/reloaded"
		run_systemctl try-reload-or-restart -- "$1" || fail_for_unit "$1" "did not reload"
		;;
	activating)
		printf '%s\n' "$1" >>"$WORK_DIR/starting"
		run_systemctl --no-block try-reload-or-restart -- "$1" || fail_for_unit "$1" "did not reload"
		;;
	*)
		case $(print_unit_property "$1" LoadState) in
		'' | not-found)
			note_secrets_failure "there is no unit $1 to reload, so the old secret files stay: add the unit"
			return "$FAILED"
			;;
		esac
		;;
	esac
}

confirm_unit_runs() {
	case $(print_unit_state "$1") in
	active | reloading) true ;;
	*) fail_for_unit "$1" stopped ;;
	esac
}

# fail_for_unit UNIT WHAT_IT_DID
fail_for_unit() {
	note_secrets_failure "$1 $2 with the new secret files, so the old ones stay: see journalctl -u $1"
	return "$FAILED"
}

# undo_swap UNITS STEP puts the old files back, and then takes the step for each unit. It can be repeated. If a file
# cannot be put back, the swap stays on the disk for the next run to undo.
undo_swap() {
	undo_result=0
	for_each_secret_file "$STATE_DIR/swap-files" put_back_secret_file
	for_each_unit "$1" "$2"
	if [ "$undo_result" -ne 0 ]; then
		return "$FAILED"
	fi
	remove_state swap
	sync_paths "$STATE_DIR"
}

put_back_secret_file() {
	if ! in_subshell put_back_file "$SECRET_PATH"; then
		note_secrets_failure "cannot put back the old secret file $SECRET_PATH: $WHY_NOT"
		undo_result=$FAILED
	fi
}

# put_back_file PATH does nothing if the file was never placed, or if its stage is gone, as one in /run is after a boot.
put_back_file() {
	enter_stage "$1" stop
	if [ -e "kindling-new/$FILE_NAME" ]; then
		return 0
	elif [ -e "kindling-none/$FILE_NAME" ]; then
		rm -f "../$FILE_NAME" || give_up_for_now
		sync_paths ..
	elif [ -L "kindling-old/$FILE_NAME" ] || [ -e "kindling-old/$FILE_NAME" ]; then
		move_out_of_stage kindling-old
	fi
}

# reload_again UNIT gives the old files back to a unit that ran before this run reloaded it.
reload_again() {
	case $(print_unit_state "$1") in
	active | reloading) run_systemctl try-reload-or-restart -- "$1" ;;
	*) revive_unit "$1" ;;
	esac || note_secrets_failure "$1 failed with the new secret files and with the old ones: see journalctl -u $1"
}

# undo_interrupted_swap needs no network. The boot runs it too, so it waits for no unit.
undo_interrupted_swap() {
	if has_state swap; then
		say "a refresh was interrupted, so the old secret files are put back"
		undo_swap "$STATE_DIR/swap-units" reload_without_waiting || return
	fi
	clean_up_after_swap
}

clean_up_after_swap() {
	discard_stages
	remove_state swap-files
	remove_state swap-units
}
