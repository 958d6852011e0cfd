# shellcheck shell=sh
# This part keeps the machine key. The agent makes it, the check-in binds it to the machine's record, and every later
# call is authorised by it.

# ensure_machine_key makes the key unless there is one. It flushes the key before the service can hear of it, or a
# reboot could lose the only key that the service accepts.
ensure_machine_key() {
	if [ -s "$STATE_DIR/key" ]; then
		return 0
	fi
	new_key_file=$STATE_DIR/key.$$
	write_random_key "$new_key_file"
	new_key=$(print_first_line "$new_key_file")
	if [ "${#new_key}" -eq 64 ]; then
		# A link never replaces a file, so two agents that run at once end up with the same key.
		ln "$new_key_file" "$STATE_DIR/key" 2>/dev/null
	fi
	rm -f "$new_key_file"
	sync_paths "$STATE_DIR" "${STATE_DIR%/*}" "$AGENT_DIR"
}

# write_random_key PATH writes 32 random bytes in hex, and flushes them.
write_random_key() {
	od -An -N32 -v -tx1 /dev/urandom | tr -d ' \n' >"$1" || return
	sync_paths "$1"
}

print_machine_key() {
	print_first_line "$STATE_DIR/key"
}

# call_as_machine METHOD PATH [BODY] is call_service, authorised by the machine key.
call_as_machine() {
	printf 'header = "Authorization: Bearer %s/%s"\n' "$KINDLING_MACHINE_NAME" "$(print_machine_key)" \
		>"$WORK_DIR/authorization"
	call_service "$@" <"$WORK_DIR/authorization"
}
