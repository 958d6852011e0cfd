# shellcheck shell=sh
# This part clears the copies of the config that Ignition and cloud-init leave in files.

scrub_filesystem() {
	# shellcheck disable=SC2034 # scrub_if_due reads it.
	SCRUB_OUTCOME='done'
	wipe_and_remove /run/ignition.json
	#if cloud-init
	for instance_dir in /var/lib/cloud/instances/*; do
		scrub_cloud_init_instance "$instance_dir"
	done
	# This comes after the bundle is gone, because the bundle would look for the sealed config at the next boot.
	wipe_and_remove "$AGENT_DIR"/state/*/sealed-config*
	wipe_and_remove /run/cloud-init/combined-cloud-config.json /run/cloud-init/instance-data-sensitive.json
	wipe /var/log/cloud-init.log /var/log/cloud-init-output.log
	sync
	#end
}

# scrub_cloud_init_instance FOLDER clears what cloud-init stored for one instance ID.
scrub_cloud_init_instance() {
	# These folders also hold the image's own scripts, so only those that the user data names are removed.
	for shared_script in /var/lib/cloud/scripts/per-*/*; do
		if print_part_names "$1/user-data.txt.i" "$AGENT_DIR"/state/*/sealed-parts |
			grep -qxF -e "${shared_script##*/}"; then
			wipe_and_remove "$shared_script"
		fi
	done
	wipe_and_remove "$1"/user-data.txt* "$1/cloud-config.txt" "$1/obj.pkl" "$1/boothooks"/*
	for own_script in "$1/scripts"/* "$1/handlers"/* "$1/handlers"/*/* \
		/var/lib/cloud/handlers/part-handler-* /var/lib/cloud/handlers/*/part-handler-*; do
		if [ -f "$own_script" ] && [ ! -L "$own_script" ]; then
			wipe_and_remove "$own_script"
		fi
	done
	for cached_download in "$1/data/urlcache"/*; do
		if [ -f "$cached_download" ]; then
			blank_cached_download "$cached_download" || note_scrub_failure
		fi
	done
}

# print_part_names FILE... prints the names under which cloud-init stores the parts of a MIME document.
print_part_names() {
	grep -hiE '^(content-(disposition|type):.*;)?[[:blank:]]*(file)?name=' "$@" 2>/dev/null |
		sed 's/.*[Nn][Aa][Mm][Ee]=//; s/;.*//; s|.*/||' |
		tr -cd 'A-Za-z0-9_.()\n-'
}

# blank_cached_download FILE puts an empty config in the file's place, and then wipes the old contents through a
# second link. Without the file the next boot would fetch the spent pointer, and a half-wiped file would crash it.
blank_cached_download() {
	ln -f "$1" "$1.old" || return
	printf '#cloud-config\n{}\n' | save_file "$1" 600 || return
	wipe_and_remove "$1.old"
}

# wipe FILE... overwrites the files, as far as the file system allows, and empties them.
wipe() {
	for wiped_file in "$@"; do
		if [ -f "$wiped_file" ]; then
			shred -n 1 "$wiped_file" 2>/dev/null
			# With `:` in place of `true`, a file that cannot be written would end the shell.
			true >"$wiped_file" || note_scrub_failure
		fi
	done
}

wipe_and_remove() {
	wipe "$@"
	rm -f "$@" || note_scrub_failure
}
