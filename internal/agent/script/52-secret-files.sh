# shellcheck shell=sh
# This part writes the secret files that come in the reply to a check-in, and says in a report how they stand.
#
# A list of secret files has a line `VERSION MODE OWNER GROUP UNIT PATH` for each, in which `-` stands for none.

# These describe the file that for_each_secret_file has come to.
SECRET_NUMBER=0 SECRET_VERSION='' SECRET_MODE='' SECRET_OWNER='' SECRET_GROUP='' SECRET_UNIT='' SECRET_PATH=''

# receive_secret_files acts on what the reply says of the files. They are owed until an operator approves the machine.
receive_secret_files() {
	case $(reply_value files) in
	owed) return "$TRY_AGAIN" ;;
	released) with_lock 60 write_secret_files || return ;;
	withheld) reply_field reason >"$STATE_DIR/withheld" ;;
	esac
	return 0
}

# write_secret_files writes every file, and only then lets the next report confirm them. The service releases them
# no more after that report.
write_secret_files() {
	# Another run of the agent may have written them since this one asked, and a refresh may have followed.
	if has_state checked-in; then
		return 0
	fi
	read_secret_files || return "$TRY_AGAIN"
	discard_stages
	stage_and_place_secret_files
	writing_result=$?
	discard_stages
	if [ "$writing_result" -ne 0 ]; then
		return "$writing_result"
	fi
	save_file "$STATE_DIR/secret-files" 600 <"$WORK_DIR/files" || return "$TRY_AGAIN"
	confirm_release
}

stage_and_place_secret_files() {
	for_each_secret_file "$WORK_DIR/files" take_secret_step stage_secret_file || return
	for_each_secret_file "$WORK_DIR/files" take_secret_step place_file
}

# wait_for_missing_owner puts off the background's one more try at files that could not be written. By the end of the
# boot, the config may have added their owner.
wait_for_missing_owner() {
	if ! has_state refused || ! has_secrets_failure; then
		return 0
	fi
	#if cloud-init
	wait_for_cloud_init
	#end
	#if ignition
	wait_for_units
	#end
}

# confirm_release lets the next report say that all that was released is on the disk.
confirm_release() {
	clear_secrets_failure
	set_flag files-written
	set_flag report-due
}

# read_secret_files leaves the list of the last reply's files in WORK_DIR/files, and their values, in the same order,
# in WORK_DIR/values. A service that is older than this agent says nothing about a file but its path.
read_secret_files() {
	sed -n 's/^file base64:\([^ ]*\) .*/\1/p' "$WORK_DIR/reply" >"$WORK_DIR/values" || return
	if grep -q '^file-info ' "$WORK_DIR/reply"; then
		reply_field file-info
	else
		sed -n 's/^file [^ ]* /- 0600 - - - /p' "$WORK_DIR/reply"
	fi >"$WORK_DIR/files"
}

# for_each_secret_file LIST COMMAND... runs the command for each file, and stops at the first that fails.
# shellcheck disable=SC2034 # The commands read the fields.
for_each_secret_file() {
	secret_list=$1
	shift
	SECRET_NUMBER=0
	while read -r SECRET_VERSION SECRET_MODE SECRET_OWNER SECRET_GROUP SECRET_UNIT SECRET_PATH; do
		SECRET_NUMBER=$((SECRET_NUMBER + 1))
		"$@" </dev/null || return
	done <"$secret_list"
}

# take_secret_step STEP runs `STEP PATH` in a subshell, and notes its failure.
take_secret_step() {
	in_subshell "$1" "$SECRET_PATH" || note_write_failure "$?" "the secret file $SECRET_PATH"
}

stage_secret_file() {
	if [ "$SECRET_OWNER" = - ]; then
		SECRET_OWNER=$OWN_USER
	fi
	if [ "$SECRET_GROUP" = - ]; then
		SECRET_GROUP=$OWN_GROUP
	fi
	stage_file "$1" "$SECRET_OWNER" "$SECRET_GROUP" "$SECRET_MODE" decode_secret_value
	if [ -L "../$FILE_NAME" ]; then
		return 0
	elif [ -d "../$FILE_NAME" ]; then
		give_up "$1 is a folder: remove it, or choose another path"
	elif [ -e "../$FILE_NAME" ] && [ ! -f "../$FILE_NAME" ]; then
		give_up "$1 is a pipe, a socket or a device: remove it, or choose another path"
	fi
}

decode_secret_value() {
	sed -n "${SECRET_NUMBER}p" "$WORK_DIR/values" >"$WORK_DIR/value" || return
	base64 -d <"$WORK_DIR/value" >"$1"
}

# note_write_failure RESULT WHAT follows an in_subshell that failed, and returns its result.
note_write_failure() {
	note_secrets_failure "cannot write $2: $WHY_NOT"
	return "$1"
}

# note_secrets_failure MESSAGE says it on the console, and keeps it for the reports. Another user may have chosen a
# name that is in it.
note_secrets_failure() {
	secrets_failure=$(printf '%s' "$1" | tr -c ' -~' '?')
	announce "$secrets_failure"
	if [ "$secrets_failure" != "$(print_secrets_failure)" ]; then
		# On a full disk only this run can report it.
		printf '%s' "$secrets_failure" >"$WORK_DIR/secrets-failed"
		save_file "$STATE_DIR/secrets-failed" 600 <"$WORK_DIR/secrets-failed" && rm -f "$WORK_DIR/secrets-failed"
	fi
}

print_secrets_failure() {
	if [ -f "$WORK_DIR/secrets-failed" ]; then
		print_first_line "$WORK_DIR/secrets-failed"
	else
		print_first_line "$STATE_DIR/secrets-failed"
	fi
}

has_secrets_failure() {
	[ -n "$(print_secrets_failure)" ]
}

clear_secrets_failure() {
	rm -f "$STATE_DIR/secrets-failed" "$WORK_DIR/secrets-failed"
}

# print_secret_fields prints what a report says of the secret files, if anything, each member after a comma.
print_secret_fields() {
	#if refresh
	if can_refresh_secrets; then
		printf ',"secretVersions":{%s}' "$(print_secret_versions)"
	fi
	#end
	if has_secrets_failure; then
		printf ',"secretsFailed":%s' "$(print_json_string 512 "$(print_secrets_failure)")"
	fi
}

can_refresh_secrets() {
	[ -n "$REFRESHES_SECRETS" ] && has_state secret-files
}
