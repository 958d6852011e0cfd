# shellcheck shell=sh
# This part writes the secret files that come in the reply to a check-in.

# receive_secret_files acts on what the reply says of the files. They are owed until an operator approves the machine.
receive_secret_files() {
	case $(reply_value files) in
	owed) return "$TRY_AGAIN" ;;
	released) write_secret_files || return ;;
	withheld) reply_field reason >"$STATE_DIR/withheld" ;;
	esac
	return 0
}

# write_secret_files writes every file, and only then lets the next report confirm them. The service releases them
# no more after that report.
write_secret_files() {
	reply_field file >"$WORK_DIR/files"
	while read -r secret_contents secret_path; do
		if [ -d "$secret_path" ]; then
			say "$secret_path is a folder, so the secret file cannot be written"
			return "$FAILED"
		fi
		write_secret_file "$secret_path" "${secret_contents#base64:}" || return "$TRY_AGAIN"
	done <"$WORK_DIR/files"
	confirm_release
}

# confirm_release lets the next report say that all that was released is on the disk.
confirm_release() {
	set_flag files-written
	set_flag report-due
}

# write_secret_file PATH BASE64 writes a file that only root can read.
write_secret_file() {
	make_open_folder "${1%/*}" || return
	printf '%s' "$2" | base64 -d >"$WORK_DIR/file" || return
	save_file "$1" 600 <"$WORK_DIR/file"
}

# make_open_folder PATH makes a folder and its parents as the config would have: open to everyone, and labelled for
# their paths. It flushes each, since a file is lost with its folder.
make_open_folder() {
	if [ -d "$1/" ]; then
		return 0
	fi
	make_open_folder "${1%/*}" || return
	# shellcheck disable=SC2174 # The parents exist. With -p it does not matter if another program makes it first.
	mkdir -p -m 755 "$1" || return
	restore_labels "$1"
	sync_paths "${1%/*}/"
}
