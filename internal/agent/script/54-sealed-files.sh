# shellcheck shell=sh
# This part writes the files that were sealed out of an Ignition config, as Ignition would have. sealpayload.go in
# package provisioner describes the payload.

# write_sealed_files PAYLOAD first writes every file under a temporary name, so that a failure leaves none in place.
# It can be repeated after an interruption at any step. It returns 0, TRY_AGAIN or FAILED.
write_sealed_files() {
	for_each_sealed_file "$1" stage_sealed_file
	staging_result=$?
	if [ "$staging_result" -ne 0 ]; then
		for_each_sealed_file "$1" unstage_sealed_file
		return "$staging_result"
	fi
	true >"$STATE_DIR/sealed-staged" || return "$TRY_AGAIN"
	sync
	for_each_sealed_file "$1" place_sealed_file || return "$TRY_AGAIN"
	sync
}

# These describe the file that for_each_sealed_file has come to. Its name is its path with the escapes left in, which
# is safe to print.
entry_tail='' entry_size='' entry_mode='' entry_owner='' entry_overwrites='' entry_name='' entry_path='' entry_copy=''

# for_each_sealed_file PAYLOAD STEP runs `STEP PAYLOAD` for each file, and stops at the first that fails.
for_each_sealed_file() {
	entry_number=0
	# shellcheck disable=SC2094 # No step writes the payload.
	while read -r entry_tail entry_size entry_mode entry_owner entry_overwrites entry_name; do
		if [ "$entry_tail" = end ]; then
			return 0
		fi
		# The slash keeps the shell from dropping a newline at the end of the path.
		entry_path=$(printf '%b/' "$entry_name")
		entry_path=${entry_path%/}
		entry_number=$((entry_number + 1))
		entry_copy=${entry_path%/*}/.kindling-sealed.$entry_number
		"$2" "$1" </dev/null || return
	done <"$1"
	return "$TRY_AGAIN"
}

stage_sealed_file() {
	if [ "$entry_overwrites" = no ] && sealed_path_is_taken; then
		say "the sealed file $entry_name exists in the image: set overwrite to true in the config"
		return "$FAILED"
	fi
	copy_sealed_contents "$1"
	copy_result=$?
	if [ "$copy_result" -ne 0 ]; then
		say "cannot write the sealed file $entry_name: is its disk full or read-only?"
		return "$TRY_AGAIN"
	fi
	chown "$entry_owner" "$entry_copy"
	chown_result=$?
	if [ "$chown_result" -ne 0 ]; then
		say "cannot give the sealed file $entry_name to $entry_owner: add the user and the group to the config"
		return "$FAILED"
	fi
	chmod "$entry_mode" "$entry_copy" || return "$TRY_AGAIN"
}

# sealed_path_is_taken tests whether Ignition would have found something at the path. It would not have found what
# is newer than its own files, such as a key that the boot made because the sealed one was missing.
sealed_path_is_taken() {
	# shellcheck disable=SC3013 # dash, bash and BusyBox all have -ot.
	! has_state sealed-staged && [ -e "$entry_path" ] && [ "$entry_path" -ot "$AGENT_DIR/agent.env" ]
}

copy_sealed_contents() {
	make_open_folder "${entry_path%/*}" || return
	rm -f "$entry_copy"
	# tail may complain that head has stopped reading. The size shows whether it really failed.
	tail -c "$entry_tail" "$1" 2>/dev/null | head -c "$entry_size" >"$entry_copy" || return
	[ "$(wc -c <"$entry_copy")" -eq "$entry_size" ]
}

unstage_sealed_file() {
	rm -f "$entry_copy" 2>/dev/null
	return 0
}

place_sealed_file() {
	# Ignition replaces a folder too, where mv would move the file into it.
	if [ -d "$entry_path" ]; then
		rm -rf "$entry_path" || return
	fi
	mv -f "$entry_copy" "$entry_path" || return
	restore_labels "$entry_path"
	return 0
}
