# shellcheck shell=sh
# This part starts the agent. It comes last, so that every function is defined before any runs.

main() {
	find_agent_dir || exit "$FAILED"
	# This command needs no settings, so that it can be repeated.
	if [ "$*" = forget ]; then
		command_forget
		return
	fi
	load_settings
	make_state_dir || exit "$FAILED"
	make_work_dir || exit "$FAILED"

	if [ $# -eq 0 ]; then
		exit_with_usage
	fi
	command_name=$1
	shift
	case $command_name in
	checkin) command_checkin "$@" ;;
	status) command_status "$@" ;;
	directory)
		if [ -z "$KINDLING_CLUSTER" ]; then
			die "this machine is in no cluster: create it with --cluster"
		fi
		#if cluster
		command_directory "$@"
		#end
		;;
	finish) command_finish ;;
	refresh) command_refresh ;;
	outcome) command_outcome "$@" ;;
	#if cloud-init
	cloud-init) command_cloud_init "$@" ;;
	#end
	*) exit_with_usage ;;
	esac
}

main "$@"
