# shellcheck shell=sh
# This part clears the user data that VMware keeps in guestinfo.

scrub_guestinfo() {
	SCRUB_OUTCOME=absent
	for guestinfo_key in guestinfo.userdata guestinfo.ignition.config.data; do
		if ! has_guestinfo_key "$guestinfo_key"; then
			continue
		fi
		if [ "$SCRUB_OUTCOME" = absent ]; then
			SCRUB_OUTCOME='done'
		fi
		blank_guestinfo_key "$guestinfo_key" >/dev/null || note_scrub_failure
	done
	# On VMware without its tools, the user data is there but out of reach.
	if [ "$SCRUB_OUTCOME" = absent ] && ! has_vmware_tools && runs_on_vmware; then
		note_scrub_failure
	fi
}

has_guestinfo_key() {
	call_vmware "info-get $1" >/dev/null
}

# blank_guestinfo_key KEY sets the key to an empty YAML document, because a key cannot be removed. Its encoding is
# blanked with it, or the provisioner would try to decode that document.
blank_guestinfo_key() {
	call_vmware "info-set $1 ---" || return
	call_vmware "info-set $1.encoding  " || return
	[ "$(call_vmware "info-get $1")" = --- ]
}

call_vmware() {
	if has_program vmware-rpctool; then
		vmware-rpctool "$1" 2>/dev/null
	else
		vmtoolsd --cmd "$1" 2>/dev/null
	fi
}

has_vmware_tools() {
	has_program vmware-rpctool || has_program vmtoolsd
}

runs_on_vmware() {
	grep -qs VMware /sys/class/dmi/id/sys_vendor
}
