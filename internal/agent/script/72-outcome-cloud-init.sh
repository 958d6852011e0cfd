# shellcheck shell=sh
# This part reads from cloud-init's own files which of its modules failed.

gather_failed_modules() {
	#if sealed
	if ! has_state sealed-parts; then
		add_failed_step sealed-config
	fi
	#end
	if [ -e /run/cloud-init/status.json ]; then
		print_cloud_init_errors | errors_to_module_names >>"$STATE_DIR/failed-steps"
		if [ ! -e /run/cloud-init/result.json ]; then
			add_failed_step cloud-init
		fi
	elif has_state provisioning; then
		# cloud-init has been turned off since a boot that was cut short.
		add_failed_step interrupted
	fi
}

# print_cloud_init_errors prints the items of each list of errors, which cloud-init writes one a line.
print_cloud_init_errors() {
	sed -n '/^ *"errors": \[$/,/^ *\]/p' /run/cloud-init/status.json 2>/dev/null |
		grep -v -e '^ *"errors": \[$' -e '^ *\]'
}

# errors_to_module_names reads errors, of which a module's has the form "('NAME', EXCEPTION)". It prints
# `cloud-init` for any other.
errors_to_module_names() {
	sed -e "s/^ *\"('\([A-Za-z0-9_.-]*\)', .*/\1/" -e t -e 's/.*/cloud-init/'
}

# has_begun_module tests whether cloud-init will skip a module. It marks each as done when it begins it, and the
# mark may reach the disk long before the module's files do.
has_begun_module() {
	for module_mark in /var/lib/cloud/instance/sem/config_*; do
		if [ -e "$module_mark" ]; then
			return 0
		fi
	done
	return 1
}

# note_cloud_init_shutdown takes a reboot for part of the config, unless it ends a script that would have gone on.
note_cloud_init_shutdown() {
	# cloud-init counts the signal that stopped it among its errors.
	stopped_by_signal='^ *"sys\.exit('
	print_cloud_init_errors | grep -v "$stopped_by_signal" | errors_to_module_names >>"$STATE_DIR/failed-steps"
	if [ -e /run/cloud-init/result.json ] && ! print_cloud_init_errors | grep -q "$stopped_by_signal"; then
		record_outcome
	elif has_running_script; then
		add_failed_step interrupted
	fi
}

# has_running_script looks for a script that runs only once. The brackets keep grep from finding itself.
has_running_script() {
	grep -qsE '/var/lib/cloud/(instances?/.*[s]cripts/|[s]cripts/per-(once|instance)/)' /proc/[0-9]*/cmdline
}
