# shellcheck shell=sh
# This part receives the sealed config. It comes in pieces, each in the reply to a check-in of its own. The pieces
# are too large for a variable, so they pass from file to file.

# A reply with a piece has 2.8 MB. It may take an hour, unless it moves less than 1 kB a second for half a minute.
# shellcheck disable=SC2034 # The check-in reads both.
readonly PIECE_TIME_LIMIT=3600 PIECE_OPTIONS='speed-limit=1000\nspeed-time=30\nmax-filesize=4000000'

# This is the digest of the config whose first bytes are in WORK_DIR/sealed.
download_digest=''

# sealed_config_is_due tests whether the machine has a sealed config that is not on its disk yet.
sealed_config_is_due() {
	[ -n "$IS_SEALED" ] && ! has_state sealed-config && ! has_state files-unsealed
}

require_sealing_tools() {
	for sealing_tool in base64 sha256sum; do
		has_program "$sealing_tool" || die "the sealed config cannot be received: add $sealing_tool to the image"
	done
}

# receive_sealed_config CHECKIN_SECRET MACHINE_KEY returns 0 once the config is on the disk, or is withheld.
receive_sealed_config() {
	while [ ! -f "$WORK_DIR/sealed-whole" ]; do
		send_checkin "$1" "$2" "$(print_download_size)" || return
		case $(reply_value files) in
		owed) return "$TRY_AGAIN" ;;
		released) add_sealed_piece || return ;;
		*)
			note_sealed_config_is_gone
			return 0
			;;
		esac
	done
	store_sealed_config
}

print_download_size() {
	download_size=0
	if [ -f "$WORK_DIR/sealed" ]; then
		download_size=$(wc -c <"$WORK_DIR/sealed")
	fi
	echo "$((download_size))"
}

# add_sealed_piece appends the last reply's piece to the download, which a later try takes up where it ends.
add_sealed_piece() {
	piece_digest=$(reply_field sealed-digest)
	if [ -s "$WORK_DIR/sealed" ] && [ "$piece_digest" != "$download_digest" ]; then
		discard_download "the sealed config changed between two pieces"
		return
	fi
	download_digest=$piece_digest
	size_before_piece=$(print_download_size)
	sed -n 's/^sealed base64://p' "$WORK_DIR/reply" | base64 -d >>"$WORK_DIR/sealed"

	next_piece=$(reply_field sealed-next)
	if [ "$next_piece" = 0 ]; then
		finish_download
	elif [ "$next_piece" != "$(print_download_size)" ] || [ "$next_piece" = "$size_before_piece" ]; then
		discard_download "a piece of the sealed config is damaged, or $WORK_DIR is full"
	fi
}

finish_download() {
	digest_and_name=$(sha256sum <"$WORK_DIR/sealed")
	if [ "${digest_and_name%% *}" != "$download_digest" ]; then
		discard_download "the sealed config does not match its digest"
		return
	fi
	mv "$WORK_DIR/sealed" "$WORK_DIR/sealed-whole" || return "$TRY_AGAIN"
}

# discard_download CAUSE returns TRY_AGAIN.
discard_download() {
	say "$1, so its download begins again"
	rm -f "$WORK_DIR/sealed"
	return "$TRY_AGAIN"
}

# note_sealed_config_is_gone acts on a reply which says that the config will never come.
note_sealed_config_is_gone() {
	# Another run of the agent may have stored and confirmed it meanwhile.
	if ! sealed_config_is_due; then
		return 0
	fi
	if [ "$(reply_value files)" = withheld ]; then
		reply_field reason
	else
		echo "its release has ended, and this disk has no copy"
	fi >"$STATE_DIR/withheld"
}

# store_sealed_config keeps a copy for cloud-init, which needs it at every boot. Under Ignition it writes the files,
# and keeps no copy.
store_sealed_config() {
	#if ignition
	with_lock 60 write_sealed_files "$WORK_DIR/sealed-whole" || return
	save_file "$STATE_DIR/files-unsealed" 600 </dev/null || return "$TRY_AGAIN"
	#end
	#if cloud-init
	save_file "$STATE_DIR/sealed-config" 600 <"$WORK_DIR/sealed-whole" || return "$TRY_AGAIN"
	#end
	rm -f "$WORK_DIR/sealed-whole"
	if [ -z "$AWAITS_SECRET_FILES" ]; then
		confirm_release
	fi
}
