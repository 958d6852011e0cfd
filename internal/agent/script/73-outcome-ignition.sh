# shellcheck shell=sh
# This part asks systemd which of an Ignition config's units failed. If Ignition itself fails, no unit runs at all.

# wait_for_units waits until systemd has started everything, and gives a service a moment to fail.
wait_for_units() {
	while true; do
		case $(systemctl is-system-running --wait) in
		initializing | starting | stopping) sleep 1 ;;
		*) break ;;
		esac
	done
	sleep 5
}

# print_config_units prints the units that the bundle named, and those that Ignition enabled. The second list also
# covers what the config merged from elsewhere.
print_config_units() {
	# shellcheck disable=SC2086 # The names are split on purpose, and have no wildcards.
	printf '%s\n' $CONFIG_UNITS
	sed -n 's/^enable \([^ ]*\).*/\1/p' /etc/systemd/system-preset/20-ignition.preset 2>/dev/null
}

# keep_config_units reads systemctl's list of units, and prints the config's own and the instances of its templates.
keep_config_units() {
	print_config_units >"$WORK_DIR/units"
	while read -r listed_unit _; do
		unit_template=${listed_unit%%@*}@.${listed_unit##*.}
		if grep -qxF -e "$listed_unit" -e "$unit_template" "$WORK_DIR/units"; then
			printf '%s\n' "$listed_unit"
		fi
	done
}

gather_failed_units() {
	systemctl list-units --state=failed --plain --no-legend --full | keep_config_units >>"$STATE_DIR/failed-steps"
	if has_state cut && has_skipped_unit; then
		add_failed_step interrupted
	fi
}

# has_skipped_unit tests whether systemd passed over a unit for its condition, as it does one that is meant for the
# first boot alone.
has_skipped_unit() {
	for idle_unit in $(systemctl list-units --all --state=inactive --plain --no-legend --full | keep_config_units); do
		# The result is also `no` for a unit that nothing has tried to start, and its time is then 0.
		if [ "$(print_unit_property "$idle_unit" ConditionResult)" = no ] &&
			[ "$(print_unit_property "$idle_unit" ConditionTimestampMonotonic)" != 0 ]; then
			return 0
		fi
	done
	return 1
}

# print_unit_property UNIT NAME
print_unit_property() {
	systemctl show --value --property "$2" -- "$1"
}
