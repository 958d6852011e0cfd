# shellcheck shell=sh
# This part gathers the machine's status and reports it.

# try_report ADDRESS_FILE sends the status. It sends everything that there is to say, so that any report makes up for
# one that was lost.
try_report() {
	call_as_machine PUT /v1/status "$(print_report "$1")" || return
	remove_state report-due
}

report_if_due() {
	if has_state report-due; then
		retry try_report "$STATE_DIR/addresses"
	fi
}

# print_report ADDRESS_FILE prints the body of a report.
print_report() {
	files_written=false
	if has_state files-written; then
		files_written=true
	fi
	printf '{%s,"filesWritten":%s,"scrubbed":{%s}}' \
		"$(print_status_fields "$1")" "$files_written" "$(cat "$STATE_DIR/scrubbed" 2>/dev/null)"
}

# print_status_fields ADDRESS_FILE prints the members of a JSON object. A field that cannot be found is left empty.
print_status_fields() {
	printf '"hostname":%s' "$(print_json_string 253 "$(print_hostname)")"
	printf ',"addresses":[%s]' "$(print_addresses "$1" | lines_to_json_items)"
	printf ',"os":%s' "$(print_json_string 128 "$(print_os_name)")"
	printf ',"sshHostKey":"%s"' "$(print_ssh_host_key)"
	printf ',"failed":%s' "$(print_json_string 512 "$(cat "$STATE_DIR/failed" 2>/dev/null)")"
}

# print_json_string LIMIT TEXT prints the text as a JSON string, reduced to one line of at most LIMIT ASCII characters.
print_json_string() {
	one_line=$(printf '%s' "$2" | tr '\n\t' '  ' | tr -c ' -~' '?' | cut -c "1-$1")
	printf '"%s"' "$(printf '%s' "$one_line" | sed 's/["\\]/\\&/g')"
}

# lines_to_json_items quotes each line of standard input and joins them with commas. It escapes nothing.
lines_to_json_items() {
	sed 's/.*/"&"/' | tr '\n' , | sed 's/,$//'
}

print_hostname() {
	uname -n | tr -cd 'A-Za-z0-9._-'
}

print_os_name() {
	cat /etc/os-release /usr/lib/os-release 2>/dev/null | sed -n 's/^PRETTY_NAME=//p' | head -n 1 | tr -d "\"'"
}

# print_addresses ADDRESS_FILE prints the addresses in the file. If it has none, it prints up to 16 that other
# machines might reach.
print_addresses() {
	if [ -s "$1" ]; then
		cat "$1"
	elif command -v ip >/dev/null; then
		internal_interfaces='docker|podman|cni|veth|br-|virbr|lxc|flannel|cali|cilium|tunl|vxlan|kube-|nodelocal'
		ip -o addr show scope global 2>/dev/null |
			grep -Ev "^[0-9]+: ($internal_interfaces)| temporary " |
			sed -n 's|.* inet6\{0,1\} \([0-9a-f.:]*\).*|\1|p' |
			head -n 16
	else
		hostname -I 2>/dev/null | tr ' ' '\n' | grep . | head -n 16
	fi
}

# print_ssh_host_key prints the best SSH host key, if the service would accept it. The length is tested apart from
# the pattern, because GNU grep takes seconds over so large a repeat count.
print_ssh_host_key() {
	best_host_key=$(
		cat /etc/ssh/ssh_host_ed25519_key.pub /etc/ssh/ssh_host_ecdsa_key.pub /etc/ssh/ssh_host_rsa_key.pub \
			2>/dev/null |
			cut -d ' ' -f 1,2 |
			grep -Ex '(ssh-(ed25519|rsa)|ecdsa-sha2-nistp[0-9]+) AAAA[A-Za-z0-9+/=]+' |
			head -n 1
	)
	if [ "${#best_host_key}" -le 1500 ]; then
		printf '%s' "$best_host_key"
	fi
}
