# shellcheck shell=sh
# This part writes files so that they survive a power cut.

# sync_paths PATH... flushes files and folders to the disk. Where sync takes no arguments, it flushes everything.
sync_paths() {
	sync "$@" 2>/dev/null
	sync_result=$?
	if [ "$sync_result" -ne 0 ]; then
		sync
	fi
}

# save_file PATH MODE replaces PATH with standard input, whole or not at all, and flushes it to the disk.
save_file() {
	write_and_rename "$1.$$" "$1" "$2"
	save_result=$?
	if [ "$save_result" -ne 0 ]; then
		rm -f "$1.$$"
		return "$FAILED"
	fi
}

# write_and_rename TEMPORARY PATH MODE takes the steps of save_file, and stops at the first that fails.
write_and_rename() {
	cat >"$1" || return
	chmod "$3" "$1" || return
	sync_paths "$1" || return
	mv -f "$1" "$2" || return
	sync_paths "${2%/*}/"
}
