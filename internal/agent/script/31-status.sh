# shellcheck shell=sh
# This part gathers the machine's status and reports it.

# try_report ADDRESS_FILE sends the status. It sends everything that there is to say, so that any report makes up for
# one that was lost.
try_report() {
	news_sent=$(print_news)
	call_as_machine PUT /v1/status "$(print_report "$1")" || return
	remove_state report-due
	remove_state backoff
	if [ "$(print_news)" != "$news_sent" ]; then
		set_flag report-due
		return "$TRY_AGAIN"
	fi
}

# print_news prints what another run of the agent may learn while a report is under way.
print_news() {
	print_first_line "$STATE_DIR/outcome"
	#if scrub
	print_first_line "$STATE_DIR/scrubbed"
	#end
	#if files sealed
	if has_state files-written; then
		echo files-written
	fi
	print_secret_fields
	#end
}

# save_news NAME saves standard input as a state file, for the next report. The flag is set before, for a power cut,
# and after, for a report that was under way and cleared it.
save_news() {
	set_flag report-due
	save_file "$STATE_DIR/$1" 600 || return
	set_flag report-due
}

report_if_due() {
	if has_state report-due; then
		retry try_report "$STATE_DIR/addresses"
	fi
}

# print_report ADDRESS_FILE prints the body of a report.
print_report() {
	printf '{'
	print_status_fields "$1"
	#if scrub
	printf ',"scrubbed":{%s}' "$(print_first_line "$STATE_DIR/scrubbed")"
	#end
	#if files sealed
	if has_state files-written; then
		printf ',"filesWritten":true'
	fi
	print_secret_fields
	#end
	printf '}'
}

# print_status_fields ADDRESS_FILE prints the members of a JSON object. A field that cannot be found is left empty.
print_status_fields() {
	printf '"hostname":%s' "$(print_json_string 253 "$(print_hostname)")"
	printf ',"addresses":[%s]' "$(print_addresses "$1" | lines_to_json_items 16)"
	printf ',"os":%s' "$(print_json_string 128 "$(print_os_name)")"
	printf ',"sshHostKey":"%s"' "$(print_ssh_host_key)"
	printf ',"hardwareHash":"%s"' "$(print_hardware_hash)"
	if has_state failed; then
		printf ',"failed":%s' "$(print_json_string 512 "$(cat "$STATE_DIR/failed")")"
	fi
	if has_state outcome; then
		printf ',"outcome":"%s"' "$(print_first_line "$STATE_DIR/outcome")"
		printf ',"failedSteps":[%s]' "$(print_failed_steps | lines_to_json_items 20)"
	fi
}

# print_json_string LIMIT TEXT prints the text as a JSON string, reduced to one line of at most LIMIT ASCII characters.
print_json_string() {
	case $2 in
	*[!\ -~]* | *[\"\\]*)
		one_line=$(printf '%s' "$2" | tr '\n\t' '  ' | tr -c ' -~' '?' | cut -c "1-$1")
		printf '"%s"' "$(printf '%s' "$one_line" | sed 's/["\\]/\\&/g')"
		;;
	*) printf "\"%.$1s\"" "$2" ;;
	esac
}

# lines_to_json_items LIMIT prints the first LIMIT lines of standard input as the items of a JSON array. Each line is
# cut to 128 characters.
lines_to_json_items() {
	item_count=0
	while [ "$item_count" -lt "$1" ] && read -r item; do
		if [ "$item_count" -gt 0 ]; then
			printf ,
		fi
		print_json_string 128 "$item"
		item_count=$((item_count + 1))
	done
}

# print_hostname prints only the characters that the service accepts. Like its neighbours, it starts no program that
# it can do without, because the boot waits for the check-in.
print_hostname() {
	kernel_hostname=$(print_first_line /proc/sys/kernel/hostname)
	case $kernel_hostname in
	'' | *[!A-Za-z0-9._-]*) uname -n | tr -cd 'A-Za-z0-9._-' ;;
	*) printf '%s' "$kernel_hostname" ;;
	esac
}

print_os_name() {
	os_release=/etc/os-release
	if [ ! -r "$os_release" ]; then
		os_release=/usr/lib/os-release
	fi
	while IFS='=' read -r os_key os_value || [ -n "$os_key" ]; do
		if [ "$os_key" = PRETTY_NAME ]; then
			os_value=${os_value#[\"\']}
			printf '%s' "${os_value%[\"\']}"
			return 0
		fi
	done 2>/dev/null <"$os_release"
}

# print_addresses ADDRESS_FILE prints the addresses in the file. If it has none, it prints those that other machines
# might reach.
print_addresses() {
	if [ -s "$1" ]; then
		cat "$1"
	elif has_program ip; then
		ip -o addr show scope global 2>/dev/null | keep_reachable_addresses
	else
		hostname -I 2>/dev/null | tr ' ' '\n' | grep .
	fi
}

# keep_reachable_addresses reads the lines of `ip -o addr`. It leaves out the networks of containers and guests, and
# the addresses that IPv6 changes for privacy.
keep_reachable_addresses() {
	while read -r _ interface _ address address_details; do
		case $interface in
		docker* | podman* | cni* | veth* | br-* | virbr* | lxc*) continue ;;
		flannel* | cali* | cilium* | tunl* | vxlan* | kube-* | nodelocal*) continue ;;
		esac
		case " $address_details " in
		*' temporary '*) continue ;;
		esac
		echo "${address%/*}"
	done
}

# print_ssh_host_key prints the best SSH host key that the service would accept. It prints none while the check-in
# is early, because cloud-init has yet to replace the keys that came with the image.
print_ssh_host_key() {
	#if cloud-init
	if is_early; then
		return 0
	fi
	#end
	for host_key_kind in ed25519 ecdsa rsa; do
		host_key_file=/etc/ssh/ssh_host_${host_key_kind}_key.pub
		if [ -r "$host_key_file" ]; then
			read -r host_key_type host_key_data _ <"$host_key_file"
			if is_host_key "$host_key_type" "$host_key_data"; then
				printf '%s %s' "$host_key_type" "$host_key_data"
				return 0
			fi
		fi
	done
}

# is_host_key TYPE BASE64
is_host_key() {
	case $2 in
	*[!A-Za-z0-9+/=]*) return 1 ;;
	esac
	case "$1 $2" in
	ssh-ed25519\ AAAA* | ssh-rsa\ AAAA* | ecdsa-sha2-nistp[0-9][0-9][0-9]\ AAAA*) [ $((${#1} + ${#2})) -lt 1500 ] ;;
	*) false ;;
	esac
}

# print_hardware_hash prints a hash that changes when this disk boots on other hardware. It is salted with the
# machine's ID, so that it does not give the UUID away. Kernels differ in the case of the UUID's letters.
print_hardware_hash() {
	for uuid_file in /sys/class/dmi/id/product_uuid /proc/device-tree/vm,uuid /sys/hypervisor/uuid; do
		hardware_uuid=$(print_first_line "$uuid_file" 2>/dev/null)
		if [ -n "$hardware_uuid" ] && has_program sha256sum; then
			hash_and_name=$(printf '%s %s' "$KINDLING_MACHINE_ID" "$hardware_uuid" | tr A-F a-f | sha256sum)
			printf '%s' "${hash_and_name%% *}"
			return 0
		fi
	done
}
