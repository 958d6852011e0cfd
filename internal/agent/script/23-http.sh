# shellcheck shell=sh
# This part calls the service. The agent has no JSON parser, so the service replies in lines of `NAME VALUE`, and
# ends a whole reply with the line `end`.

# This is the HTTP status of the last call.
HTTP_STATUS=''

# This is how many seconds a call may take. A caller that expects a large reply raises it for that call.
CALL_TIME_LIMIT=20

# call_service METHOD PATH [BODY] makes one request. Standard input is more configuration for curl, which keeps
# credentials off its command line. The result is 0 for a whole reply, FAILED for Kindling's own refusal, and
# TRY_AGAIN for anything else.
call_service() {
	{
		print_network_options
		cat
	} >"$WORK_DIR/curl"
	printf '%s' "${3-}" >"$WORK_DIR/body"
	if [ $# -ge 3 ]; then
		printf 'header = "Content-Type: application/json"\n' >>"$WORK_DIR/curl"
		printf 'data-binary = "@%s"\n' "$WORK_DIR/body" >>"$WORK_DIR/curl"
	fi
	: >"$WORK_DIR/reply"

	status_and_type=$(curl -q --silent --show-error --globoff --config "$WORK_DIR/curl" --request "$1" \
		--header 'Accept: text/plain' --connect-timeout 5 --max-time "$(step_timeout "$CALL_TIME_LIMIT")" \
		--output "$WORK_DIR/reply" --write-out '%{http_code} %{content_type}' "$SERVICE_URL$2")
	curl_result=$?
	HTTP_STATUS=${status_and_type%% *}
	if [ "$curl_result" -ne 0 ]; then
		return "$TRY_AGAIN"
	fi
	judge_reply "$2" "${status_and_type#* }"
}

# judge_reply PATH CONTENT_TYPE gives call_service its result. A reply that was cut short, or that came from a proxy
# or a gateway, says nothing of what Kindling decided, so it is worth another try.
judge_reply() {
	if [ "$HTTP_STATUS" = 200 ]; then
		if [ "$(tail -n 1 "$WORK_DIR/reply")" = end ]; then
			return 0
		fi
	elif is_own_problem "$2"; then
		tell_problem "${1%%\?*}"
		#if trust
		if is_stale_proof; then
			return "$TRY_AGAIN"
		fi
		#end
		case $HTTP_STATUS in
		4*) return "$FAILED" ;;
		*) return "$TRY_AGAIN" ;;
		esac
	fi
	say "$HTTP_STATUS from $1 is not a whole answer from Kindling"
	return "$TRY_AGAIN"
}

# is_own_problem CONTENT_TYPE goes by the problem's type, because gateways answer with problem documents too.
is_own_problem() {
	case $1 in
	application/problem+json*) grep -q '"type" *: *"urn:kindling:problem:' "$WORK_DIR/reply" ;;
	*) false ;;
	esac
}

# is_stale_proof tests for the one refusal that is not final: the next try comes with a new proof.
is_stale_proof() {
	grep -q '"type" *: *"urn:kindling:problem:stale-proof"' "$WORK_DIR/reply"
}

# tell_problem PATH puts a refused check-in on the console too, because nobody may be able to log in to the machine.
tell_problem() {
	problem="$HTTP_STATUS from $1: $(print_problem_detail)"
	#if cloud-init
	case "$HTTP_STATUS $1" in
	4??\ /v1/challenge | 4??\ /v1/checkin*)
		announce "$problem"
		return
		;;
	esac
	#end
	say "$problem"
}

# print_problem_detail undoes JSON's escapes for quotes and backslashes, since a detail may quote a claim.
print_problem_detail() {
	sed -nE 's/.*"detail":"(([^"\\]|\\.)*)".*/\1/p' "$WORK_DIR/reply" | sed 's/\\\(["\\]\)/\1/g' | tr -cd ' -~'
}

# was_refused_with STATUS RESULT tests whether a call that returned RESULT was refused by Kindling itself, with this
# HTTP status.
was_refused_with() {
	[ "$HTTP_STATUS" = "$1" ] && [ "$2" -eq "$FAILED" ]
}

# reply_field NAME prints the value of each line of the last reply that has this name.
reply_field() {
	sed -n "s/^$1 //p" "$WORK_DIR/reply"
}

# reply_value NAME prints the value of the first such line. It starts no program, and is for the lines at the top.
reply_value() {
	while read -r line_name line_value; do
		if [ "$line_name" = "$1" ]; then
			printf '%s' "$line_value"
			return 0
		fi
	done <"$WORK_DIR/reply"
}

# print_network_options prints curl's configuration for the proxy and the private CA, where the machine has them.
print_network_options() {
	if [ -n "$SERVICE_PROXY" ]; then
		printf 'proxy = "%s"\nnoproxy = "%s"\n' "$SERVICE_PROXY" "$UNPROXIED_HOSTS"
	fi
	if [ -f "$AGENT_DIR/ca.pem" ]; then
		# The private CA is joined with the system's, because curl's option would otherwise replace them.
		cat "$AGENT_DIR/ca.pem" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt \
			/etc/ssl/ca-bundle.pem >"$WORK_DIR/ca.pem" 2>/dev/null
		printf 'cacert = "%s"\nproxy-cacert = "%s"\n' "$WORK_DIR/ca.pem" "$WORK_DIR/ca.pem"
	fi
}
