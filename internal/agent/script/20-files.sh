# shellcheck shell=sh
# This part writes files so that they survive a power cut.

disks_are_flushed=no

# flush_disks_once flushes all that any program has written so far. Neither provisioner flushes what it writes.
flush_disks_once() {
	if [ "$disks_are_flushed" = no ]; then
		sync
		disks_are_flushed=yes
	fi
}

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
	restore_labels "$2"
	sync_paths "${2%/*}/"
}

# restore_labels [-R] PATH gives a file the SELinux label that belongs to its path. A new file gets its label from
# its folder and its writer, and a confined service may not be allowed to read that.
restore_labels() {
	if has_program restorecon; then
		restorecon "$@"
	fi
}

# print_first_line FILE prints nothing if the file cannot be read. It starts no program.
print_first_line() {
	first_line=''
	if [ -r "$1" ]; then
		IFS= read -r first_line <"$1"
	fi
	printf '%s' "$first_line"
}
