#!/bin/sh
# Kindling's agent. It needs sh, curl and the basic file tools.
#
#   agent checkin [--hold SECONDS]
#       check in, retrying until there is a final answer
#   agent status [--address ADDRESS|auto]... [--failed MESSAGE | --ok]
#       report this machine's status; what the options say stands until they say otherwise
#   agent directory [--format json|hosts|known_hosts]
#       renew the cluster's directory under /etc/kindling, and print it
#   agent finish, agent refresh
#       what the units run in the background
#
# Exit status: 0 done, 1 refused for good, 2 wrong usage, 75 still retrying when the hold ended.
# Secrets pass through files and the shell's own printf, never through a command line.
set -u
umask 077
export LC_ALL=C

dir=$(cd "$(dirname "$0")" && pwd) || exit 1
endpoint='' provisioner='' proxy='' noproxy='' sign_for='' owes_files='' tpm='' scrub=''
KINDLING_MACHINE_NAME='' KINDLING_MACHINE_ID='' KINDLING_CLUSTER=''
hold_until=''

say() { printf 'kindling: %s\n' "$*" >&2; }

# announce also reaches the console, where an operator compares the fingerprint. Under Ignition
# the unit sees to that.
announce() {
	say "$*"
	[ "$provisioner" = ignition ] || [ ! -c /dev/console ] || say "$*" 2>/dev/console || :
}

die() {
	say "$*"
	exit 1
}

usage() {
	sed -n 's/^#   //p' "$0" >&2
	exit 2
}

# The wall clock may jump by decades during a first boot.
uptime_seconds() {
	read -r seconds _ </proc/uptime
	echo "${seconds%.*}"
}

# time_left MOST prints how many seconds a step may take without outlasting the hold.
time_left() {
	left=$1
	[ -z "$hold_until" ] || left=$((hold_until - $(uptime_seconds)))
	[ "$left" -le "$1" ] || left=$1
	[ "$left" -ge 1 ] || left=1
	echo "$left"
}

hold() { hold_until=$(($(uptime_seconds) + $1)); }

flush() { sync "$@" 2>/dev/null || sync; }

# save PATH MODE replaces PATH with standard input, whole or not at all, and durably.
save() {
	cat >"$1.$$" && chmod "$2" "$1.$$" && flush "$1.$$" && mv -f "$1.$$" "$1" && flush "${1%/*}/" && return
	rm -f "$1.$$"
	return 1
}

# retry COMMAND repeats COMMAND while it returns 75, until the hold ends.
retry() {
	pause=1
	while :; do
		"$@"
		result=$?
		[ "$result" = 75 ] || return "$result"
		[ -z "$hold_until" ] || [ "$(($(uptime_seconds) + pause))" -lt "$hold_until" ] || return 75
		sleep "$pause"
		pause=$((pause < 8 ? pause * 2 : 15))
	done
}

# network_options prints curl's configuration for reaching the service.
network_options() {
	[ -z "$proxy" ] || printf 'proxy = "%s"\nnoproxy = "%s"\n' "$proxy" "$noproxy"
	[ -f "$dir/ca.pem" ] || return 0
	# curl's option replaces the system's CAs, and the user's are meant to add to them.
	cat "$dir/ca.pem" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt \
		/etc/ssl/ca-bundle.pem >"$work/ca.pem" 2>/dev/null
	printf 'cacert = "%s"\nproxy-cacert = "%s"\n' "$work/ca.pem" "$work/ca.pem"
}

# call METHOD PATH [BODY] asks the service, with more curl configuration on standard input, and
# leaves the answer in $work/reply. Only Kindling's own refusal is final (1). An answer from a
# proxy or a gateway, or one that was cut short, is worth a retry (75).
call() {
	{
		network_options
		cat
	} >"$work/curl"
	printf '%s' "${3-}" >"$work/body"
	[ $# -lt 3 ] || printf 'header = "Content-Type: application/json"\ndata-binary = "@%s"\n' "$work/body" >>"$work/curl"
	: >"$work/reply"
	answer=''
	answer=$(curl -q --silent --show-error --globoff --config "$work/curl" --request "$1" \
		--header 'Accept: text/plain' --connect-timeout 5 --max-time "$(time_left 20)" \
		--output "$work/reply" --write-out '%{http_code} %{content_type}' "$endpoint$2") || return 75
	case $answer in
	200\ *) [ "$(tail -n 1 "$work/reply")" != end ] || return 0 ;;
	*\ application/problem+json*)
		say "${answer%% *} from ${2%%\?*}: $(sed -n 's/.*"detail":"\([^"]*\)".*/\1/p' "$work/reply" | tr -cd ' -~')"
		case $answer in 4*) return 1 ;; *) return 75 ;; esac
		;;
	esac
	say "${answer%% *} from $2 is not a whole answer from Kindling"
	return 75
}

# field NAME prints a line of the reply, without its name.
field() { sed -n "s/^$1 //p" "$work/reply"; }

# load_key makes the machine key, once. It reaches the disk before the service, or a reboot
# could lose the only key that the service accepts.
load_key() {
	if [ ! -s "$state/key" ]; then
		od -An -N32 -v -tx1 /dev/urandom | tr -d ' \n' >"$state/key.$$" && flush "$state/key.$$"
		# Of two agents, only one can make the link.
		[ "$(wc -c <"$state/key.$$")" -eq 64 ] && ln "$state/key.$$" "$state/key" 2>/dev/null
		rm -f "$state/key.$$"
		flush "$state" "${state%/*}" "$dir"
	fi
	key=$(cat "$state/key") || die "cannot write the machine key: is $dir full or read-only?"
}

# call_as_machine is call with the machine key.
call_as_machine() {
	printf 'header = "Authorization: Bearer %s/%s"\n' "$KINDLING_MACHINE_NAME" "$(cat "$state/key")" >"$work/authorization"
	call "$@" <"$work/authorization"
}

# ---- Status

# quote LIMIT TEXT prints a JSON string that is one line of ASCII.
quote() {
	printf '"%s"' "$(printf '%s' "$2" | tr '\n\t' '  ' | tr -c ' -~' '?' | cut -c "1-$1" | sed 's/["\\]/\\&/g')"
}

# addresses prints those that --address gave, or else those that other machines might reach.
addresses() {
	if [ -s "$1" ]; then
		cat "$1"
	elif command -v ip >/dev/null; then
		ip -o addr show scope global 2>/dev/null |
			grep -Ev '^[0-9]+: (docker|podman|cni|veth|br-|virbr|lxc|flannel|cali|cilium|tunl|vxlan|kube-|nodelocal)| temporary ' |
			sed -n 's|.* inet6\{0,1\} \([0-9a-f.:]*\).*|\1|p' | head -n 16
	else
		hostname -I 2>/dev/null | tr ' ' '\n' | grep . | head -n 16
	fi
}

# host_key prints the best SSH host key that the service would accept. The length is no part of
# the pattern, since GNU grep takes seconds over so large a repeat count.
host_key() {
	found=$(cat /etc/ssh/ssh_host_ed25519_key.pub /etc/ssh/ssh_host_ecdsa_key.pub /etc/ssh/ssh_host_rsa_key.pub 2>/dev/null |
		cut -d ' ' -f 1,2 | grep -Ex '(ssh-(ed25519|rsa)|ecdsa-sha2-nistp[0-9]+) AAAA[A-Za-z0-9+/=]+' | head -n 1)
	[ "${#found}" -gt 1500 ] || printf '%s' "$found"
}

# status_fields ADDRESS_FILE prints the members of a JSON object. What is missing is left empty.
status_fields() {
	printf '"hostname":%s' "$(quote 253 "$(uname -n | tr -cd 'A-Za-z0-9._-')")"
	printf ',"addresses":[%s]' "$(addresses "$1" | sed 's/.*/"&"/' | tr '\n' , | sed 's/,$//')"
	printf ',"os":%s' "$(quote 128 "$(cat /etc/os-release /usr/lib/os-release 2>/dev/null | sed -n 's/^PRETTY_NAME=//p' | head -n 1 | tr -d "\"'")")"
	printf ',"sshHostKey":"%s"' "$(host_key)"
	printf ',"failed":%s' "$(quote 512 "$(cat "$state/failed" 2>/dev/null)")"
}

# try_report [ADDRESS_FILE] sends all that there is to say, so any report stands in for a lost one.
try_report() {
	written=false
	[ ! -f "$state/files-written" ] || written=true
	call_as_machine PUT /v1/status "{$(status_fields "${1-$state/addresses}"),\"filesWritten\":$written,\"scrubbed\":{$(cat "$state/scrubbed" 2>/dev/null)}}" &&
		rm -f "$state/report-due"
}

# ---- Directory

# try_directory reads every page before it replaces a file. The service has validated each field.
try_directory() {
	cursor=''
	: >"$work/members"
	while :; do
		call_as_machine GET "/v1/directory?cursor=$cursor" || return
		field member >>"$work/members"
		cursor=$(field next)
		[ -n "$cursor" ] || break
	done
	: >"$work/hosts"
	: >"$work/known_hosts"
	comma=''
	{
		printf '{"cluster":"%s","caFingerprint":"%s","members":[' "$KINDLING_CLUSTER" "$(field ca)"
		while read -r name seen list host_key; do
			quoted=''
			[ "$list" != - ] && list=$list, || list=''
			while [ -n "$list" ]; do
				printf '%s %s\n' "${list%%,*}" "$name" >>"$work/hosts"
				quoted=$quoted,\"${list%%,*}\" list=${list#*,}
			done
			# By name only. With addresses, a machine could vouch for its key at another's.
			[ -z "$host_key" ] || printf '%s %s\n' "$name" "$host_key" >>"$work/known_hosts"
			printf '%s\n{"name":"%s","publicKey":"%s","addresses":[%s],"lastSeenAt":"%s"}' "$comma" "$name" "$host_key" "${quoted#,}" "$seen"
			comma=,
		done <"$work/members"
		printf '\n]}\n'
	} >"$work/directory.json"
	field ca | grep . >"$work/ca-fingerprint"
	for name in directory.json hosts known_hosts ca-fingerprint; do
		save "$dir/$name" 644 <"$work/$name" || return 75
	done
	rm -f "$state/directory-due"
}

try_directory_until_approved() {
	try_directory || case $?:$answer in 1:403*) return 75 ;; 1:*) return 1 ;; *) return 75 ;; esac
}

# ---- Identity

# metadata PATH [OPTION...] asks the instance metadata service, never through a proxy.
metadata() {
	base=http://169.254.169.254
	case ${AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE-} in [Ii][Pp][Vv]6) base='http://[fd00:ec2::254]' ;; esac
	base=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-$base} path=$1
	shift
	curl -q --silent --show-error --fail --globoff --noproxy '*' --max-time "$(time_left 5)" "$@" "${base%/}/latest/$path"
}

# credential NAME prints one field of the role's credentials.
credential() { sed -n "s|.*\"$1\" *: *\"\([A-Za-z0-9+/=\\_.-]*\)\".*|\1|p" "$work/credentials" | tr -d '\134'; }

# signing_options prints curl's configuration for signing with the instance's role, by IMDSv2.
signing_options() {
	session=$(metadata api/token --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 60') || return
	printf 'X-aws-ec2-metadata-token: %s\n' "$session" >"$work/session"
	role=$(metadata meta-data/iam/security-credentials/ --header "@$work/session") || return
	metadata "meta-data/iam/security-credentials/$role" --header "@$work/session" >"$work/credentials" || return
	[ -n "$(credential Token)" ] || return
	printf 'aws-sigv4 = "aws:amz:%s:execute-api"\nuser = "%s:%s"\nheader = "X-Amz-Security-Token: %s"\n' \
		"$sign_for" "$(credential AccessKeyId)" "$(credential SecretAccessKey)" "$(credential Token)"
}

# make_attestation_key makes one under the endorsement key, once.
make_attestation_key() {
	[ ! -s "$state/ak.pub" ] || return 0
	tpm2_createek --key-algorithm rsa --ek-context "$work/ek.ctx" &&
		tpm2_flushcontext --transient-object &&
		tpm2_createak --ek-context "$work/ek.ctx" --ak-context "$work/ak.ctx" --key-algorithm rsa --hash-algorithm sha256 \
			--signing-algorithm rsassa --public "$work/ak.pub" --private "$work/ak.priv" &&
		tpm2_flushcontext --transient-object &&
		save "$dir/ak.priv" 600 <"$work/ak.priv" && save "$dir/ak.pub" 644 <"$work/ak.pub" && save "$state/ak.pub" 600 <"$work/ak.pub"
}

# try_attest fails only for a passing reason: not every machine has a TPM.
try_attest() {
	[ -n "$tpm" ] && [ ! -f "$state/attested" ] || return 0
	if ! make_attestation_key >/dev/null 2>"$work/tpm.log"; then
		say "going on without an attestation key, for want of a TPM or of tpm2-tools: $(tail -n 1 "$work/tpm.log")"
	elif call PUT /v1/attestation-key "{\"secret\":\"$secret\",\"public\":\"$(base64 <"$state/ak.pub" | tr -d '\n')\"}" </dev/null; then
		say "attestation key $(field fingerprint) is bound"
	elif [ $? = 75 ]; then
		return 75
	fi
	: >"$state/attested"
}

# ---- Check-in

write_files() {
	field file >"$work/files"
	while read -r contents path; do
		[ ! -d "$path" ] || {
			say "$path is a folder, so the secret file cannot be written"
			return 1
		}
		(umask 022 && mkdir -p "${path%/*}/") && printf '%s' "${contents#base64:}" | base64 -d >"$work/file" &&
			save "$path" 600 <"$work/file" || return 75
	done <"$work/files"
	: >"$state/files-written"
	: >"$state/report-due"
}

try_checkin() {
	[ ! -f "$state/checked-in" ] || return 0
	try_attest || return
	route=/v1/checkin
	: >"$work/signing"
	if [ -n "$sign_for" ]; then
		route=/v1/checkin/aws
		signing_options >"$work/signing" || {
			say "no credentials from instance metadata: does the instance have its role?"
			return 75
		}
	fi
	call POST "$route" "{\"secret\":\"$secret\",\"key\":\"$key\",\"status\":{$(status_fields "$state/addresses")}}" <"$work/signing" || {
		result=$?
		case $result:$answer in
		75:403*) [ -z "$sign_for" ] || say "does the role have the stack's node policy, and is the clock right?" ;;
		# The secret's signing key may have been retired after a check-in whose reply was lost.
		1:401*) [ -n "$owes_files" ] || { try_report && mark_checked_in; return; } ;;
		esac
		return "$result"
	}
	news="$KINDLING_MACHINE_NAME is $(field state); key fingerprint $(field fingerprint)"
	[ "$news" = "${announced-}" ] || announce "$news"
	announced=$news
	case $(field files) in
	owed) return 75 ;; # until the approval
	released) write_files || return ;;
	withheld) field reason >"$state/withheld" ;;
	esac
	mark_checked_in
}

mark_checked_in() {
	[ -z "$KINDLING_CLUSTER" ] || : >"$state/directory-due"
	flush "$state"
	save "$state/checked-in" 600 </dev/null || return 75
	rm -f "$dir/checkin-secret" "$state/refused"
}

# checkin returns with the machine checked in, or with the status of the last try.
checkin() {
	[ ! -f "$state/checked-in" ] || return 0
	command -v curl >/dev/null || die "curl is missing: add it to the image"
	[ -z "$sign_for" ] || curl --help all 2>/dev/null | grep -q aws-sigv4 || die "a required role needs curl 7.75 or later: update the image"
	secret=$(cat "$dir/checkin-secret") || die "the check-in secret is missing"
	load_key
	retry try_checkin
	result=$?
	case $result in
	1) : >"$state/refused" ;;
	75) say "no final answer yet; the boot goes on" ;;
	esac
	return "$result"
}

# ---- Scrubbing

# wipe FILE... overwrites the files, as far as the file system allows, and empties them.
wipe() {
	for file; do
		[ -f "$file" ] || continue
		shred -n 1 "$file" 2>/dev/null
		true >"$file" || outcome=failed
	done
}

destroy() {
	wipe "$@"
	rm -f "$@" || outcome=failed
}

# part_names FILE prints the names under which cloud-init stores the parts of a MIME document.
part_names() {
	grep -iE '^(content-(disposition|type):.*;)?[[:blank:]]*(file)?name=' "$1" 2>/dev/null |
		sed 's/.*[Nn][Aa][Mm][Ee]=//; s/;.*//; s|.*/||' | tr -cd 'A-Za-z0-9_.()\n-'
}

scrub_filesystem() {
	outcome='done'
	destroy /run/ignition.json
	[ "$provisioner" = cloud-init ] || return 0
	for instance in /var/lib/cloud/instances/*; do
		# These folders also hold the image's own scripts.
		for script in /var/lib/cloud/scripts/per-*/*; do
			! part_names "$instance/user-data.txt.i" | grep -qxF -e "${script##*/}" || destroy "$script"
		done
		destroy "$instance"/user-data.txt* "$instance/cloud-config.txt" "$instance/obj.pkl" "$instance/boothooks"/*
		for script in "$instance/scripts"/* "$instance/handlers"/* "$instance/handlers"/*/* /var/lib/cloud/handlers/part-handler-* /var/lib/cloud/handlers/*/part-handler-*; do
			[ ! -f "$script" ] || destroy "$script"
		done
		# Without these, the next boot would fetch the spent pointer, and half overwritten they would crash it.
		for cached in "$instance/data/urlcache"/*; do
			[ -f "$cached" ] || continue
			ln -f "$cached" "$cached.old" && printf '#cloud-config\n{}\n' | save "$cached" 600 && destroy "$cached.old" || outcome=failed
		done
	done
	destroy /run/cloud-init/combined-cloud-config.json /run/cloud-init/instance-data-sensitive.json
	wipe /var/log/cloud-init.log /var/log/cloud-init-output.log
	sync
}

guestinfo() {
	if command -v vmware-rpctool >/dev/null; then vmware-rpctool "$1"; else vmtoolsd --cmd "$1"; fi 2>/dev/null
}

# A key cannot be removed, and its encoding must be blanked with it.
scrub_guestinfo() {
	outcome=absent
	for name in guestinfo.userdata guestinfo.ignition.config.data; do
		guestinfo "info-get $name" >/dev/null || continue
		[ "$outcome" = failed ] || outcome='done'
		{ guestinfo "info-set $name ---" && guestinfo "info-set $name.encoding  " && [ "$(guestinfo "info-get $name")" = --- ]; } >/dev/null || outcome=failed
	done
	# On VMware with no tools, the user data is there and out of reach.
	[ "$outcome" != absent ] || command -v vmware-rpctool >/dev/null || command -v vmtoolsd >/dev/null ||
		! grep -qs VMware /sys/class/dmi/id/sys_vendor || outcome=failed
}

# scrub clears each place once. One that failed is tried again at the next boot.
scrub() {
	[ -n "$scrub" ] || return 0
	[ ! -f "$state/scrubbed" ] || grep -q failed "$state/scrubbed" || return 0
	# cloud-init writes its result when its last stage ends.
	while [ "$provisioner" = cloud-init ] && [ -d /run/cloud-init ] && [ ! -e /run/cloud-init/result.json ] && [ ! -e /run/cloud-init/disabled ]; do
		sleep 1
	done
	outcomes=''
	for target in $scrub; do
		outcome=$(sed -n "s/.*\"$target\":\"\([a-z]*\)\".*/\1/p" "$state/scrubbed" 2>/dev/null)
		case $target:$outcome in
		filesystem: | filesystem:failed) scrub_filesystem ;;
		guestinfo: | guestinfo:failed) scrub_guestinfo ;;
		esac
		say "scrub $target: $outcome"
		outcomes=$outcomes,\"$target\":\"$outcome\"
	done
	: >"$state/report-due"
	printf '%s' "${outcomes#,}" | save "$state/scrubbed" 600
}

# ---- Commands

cmd_checkin() {
	case $#:${1-}:${2-} in
	0::) ;;
	2:--hold:*[!0-9]* | 2:--hold:0?* | 2:--hold:) usage ;;
	2:--hold:*) [ -n "$owes_files" ] || hold "$2" ;; # what needs a secret file must not start without it
	*) usage ;;
	esac
	if [ ! -f "$state/checked-in" ]; then
		checkin || return
		# What this cannot finish is left to the background.
		[ -n "$hold_until" ] || hold "${2-120}"
		[ ! -f "$state/report-due" ] || retry try_report
		[ ! -f "$state/directory-due" ] || [ "$(field state)" = unapproved ] || retry try_directory
	fi
	[ ! -f "$state/withheld" ] || die "the secret files were withheld: $(cat "$state/withheld")"
}

cmd_finish() {
	[ ! -f "$state/refused" ] || return 0
	checkin || return
	scrub
	[ ! -f "$state/report-due" ] || retry try_report
	[ ! -f "$state/directory-due" ] || retry try_directory_until_approved
}

# cmd_refresh falls silent once the machine is revoked or deleted.
cmd_refresh() {
	[ -f "$state/checked-in" ] && [ ! -f "$state/ended" ] || return 0
	hold 60
	retry try_report || case $?:$answer in
	1:401* | 1:410*) : >"$state/ended" ;;
	1:*) return 1 ;;
	*) return 75 ;;
	esac
}

require_checkin() {
	[ -f "$state/checked-in" ] || die "this machine has not checked in: see \`sh $0 checkin\`"
	hold 60
}

cmd_status() {
	list=$state/addresses
	while [ $# -gt 0 ]; do
		case $1:${2-} in
		--ok:*) rm -f "$state/failed" && shift && continue ;;
		--failed:?*) printf '%s' "$2" >"$state/failed" ;;
		--address:auto) list=$work/addresses && : >"$list" ;;
		--address:*[!0-9A-Fa-f.:]*) die "--address takes one IP address, with no prefix length" ;;
		--address:?*) list=$work/addresses && printf '%s\n' "$2" >>"$list" ;;
		*) usage ;;
		esac
		shift 2
	done
	require_checkin
	retry try_report "$list"
	result=$?
	# Addresses that were refused are not kept, or every later report would be refused too.
	[ "$result" = 1 ] || [ "$list" = "$state/addresses" ] || save "$state/addresses" 600 <"$list"
	return "$result"
}

cmd_directory() {
	case $#:${1-}:${2-} in
	0:: | 2:--format:json) shown=directory.json ;;
	2:--format:hosts | 2:--format:known_hosts) shown=$2 ;;
	*) usage ;;
	esac
	require_checkin
	retry try_directory && cat "$dir/$shown"
}

[ -r "$dir/agent.env" ] || die "cannot read $dir/agent.env: run this as root"
# shellcheck source=/dev/null
. "$dir/machine.env" && . "$dir/agent.env"
# A disk that was cloned or provisioned again must not pass for the machine that it was.
state=$dir/state/$KINDLING_MACHINE_ID
mkdir -p "$state" || exit 1
work=$(mktemp -d /run/kindling.XXXXXX 2>/dev/null || mktemp -d) || exit 1
trap 'rm -rf "$work"' EXIT
trap 'exit 143' HUP INT TERM

command=${1-}
[ $# = 0 ] || shift
case $command in
checkin) cmd_checkin "$@" ;;
status) cmd_status "$@" ;;
directory) cmd_directory "$@" ;;
finish) cmd_finish ;;
refresh) cmd_refresh ;;
*) usage ;;
esac
