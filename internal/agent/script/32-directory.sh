# shellcheck shell=sh
# This part keeps a copy of the cluster's directory in AGENT_DIR. The service has validated every field, so nothing
# here needs escaping.

# try_directory renews the directory's files. It reads every page before it replaces any of them.
try_directory() {
	fetch_directory_pages || return
	print_directory_json >"$WORK_DIR/directory.json"
	reply_field ca | grep . >"$WORK_DIR/ca-fingerprint"
	for directory_file in directory.json hosts known_hosts ca-fingerprint; do
		save_file "$AGENT_DIR/$directory_file" 644 <"$WORK_DIR/$directory_file" || return "$TRY_AGAIN"
	done
	remove_state directory-due
}

# try_directory_until_approved is try_directory for a caller that can wait. The service answers 403 until an operator
# has approved the machine.
try_directory_until_approved() {
	try_directory
	directory_result=$?
	if was_refused_with 403 "$directory_result"; then
		return "$TRY_AGAIN"
	fi
	return "$directory_result"
}

# fetch_directory_pages gathers the lines of every page in the files members, hosts and known_hosts in WORK_DIR.
fetch_directory_pages() {
	: >"$WORK_DIR/members"
	cursor=''
	while true; do
		call_as_machine GET "/v1/directory?cursor=$cursor" || return
		reply_field member >>"$WORK_DIR/members"
		cursor=$(reply_field next)
		if [ -z "$cursor" ]; then
			break
		fi
	done
	write_hosts_files
}

# write_hosts_files turns the members into the lines of hosts and known_hosts.
write_hosts_files() {
	: >"$WORK_DIR/hosts"
	: >"$WORK_DIR/known_hosts"
	while read -r host_name _ host_addresses host_key; do
		for host_address in $(echo "$host_addresses" | tr ',-' '  '); do
			printf '%s %s\n' "$host_address" "$host_name" >>"$WORK_DIR/hosts"
		done
		if [ -n "$host_key" ]; then
			printf '%s %s\n' "$host_name" "$host_key" >>"$WORK_DIR/known_hosts"
		fi
	done <"$WORK_DIR/members"
}

# print_directory_json prints directory.json. Each member is a line of `NAME LAST_SEEN ADDRESSES KEY`, where the key
# may be missing.
print_directory_json() {
	printf '{"cluster":"%s","caFingerprint":"%s","members":[' "$KINDLING_CLUSTER" "$(reply_field ca)"
	member_separator=''
	while read -r member_name member_last_seen member_addresses member_key; do
		printf '%s\n{"name":"%s","publicKey":"%s","addresses":[' "$member_separator" "$member_name" "$member_key"
		print_address_items "$member_addresses"
		printf '],"lastSeenAt":"%s"}' "$member_last_seen"
		member_separator=,
	done <"$WORK_DIR/members"
	printf '\n]}\n'
}

# print_address_items LIST quotes each address of a list that is joined with commas, or is `-` for none. It starts no
# process, because it runs once for each member of a cluster that may have thousands.
print_address_items() {
	if [ "$1" = - ]; then
		return 0
	fi
	addresses_left=$1,
	address_separator=''
	while [ -n "$addresses_left" ]; do
		printf '%s"%s"' "$address_separator" "${addresses_left%%,*}"
		addresses_left=${addresses_left#*,}
		address_separator=,
	done
}
