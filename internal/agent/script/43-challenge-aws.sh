# shellcheck shell=sh
# This part answers an aws trust with a token that STS signs for the instance's role. It gets the role's credentials
# as 41-proof-aws.sh does.

answer_aws_challenge() {
	if ! curl_can_sign; then
		miss_proof_tool "an aws trust needs curl 7.75 or later: update the image"
		return
	fi
	find_sts 2>/dev/null
	metadata_result=$?
	if [ "$metadata_result" -ne 0 ]; then
		postpone_proof "no credentials or no region from instance metadata: does the instance have its role?"
		return
	fi
	{
		print_network_options
		print_signing_options "$STS_REGION" sts
	} >"$WORK_DIR/sts"
	request_token "STS at $STS_URL" --config "$WORK_DIR/sts" \
		--header 'Content-Type: application/x-www-form-urlencoded' \
		--data 'Action=GetWebIdentityToken&Version=2011-06-15&SigningAlgorithm=RS256&DurationSeconds=300' \
		--data-urlencode "Audience.member.1=$(reply_value audience)" --url "${STS_URL%/}/" || return
	if [ "$TOKEN_STATUS" != 200 ]; then
		postpone_proof "STS answered $TOKEN_STATUS $(print_sts_error)"
		return
	fi
	use_token STS "$(print_sts_element WebIdentityToken)"
}

# find_sts fetches the credentials, and sets STS_REGION and STS_URL. Only a regional endpoint gives tokens. Its domain
# differs between partitions, and the metadata knows it. The variable that overrides it is that of the AWS SDKs.
find_sts() {
	fetch_aws_credentials || return
	STS_REGION=$(call_aws_metadata meta-data/placement/region --header "@$WORK_DIR/session") || return
	aws_domain=$(call_aws_metadata meta-data/services/domain --header "@$WORK_DIR/session") || return
	case $STS_REGION$aws_domain in
	*[!a-z0-9.-]*) return "$FAILED" ;;
	esac
	STS_URL=${AWS_ENDPOINT_URL_STS:-https://sts.$STS_REGION.$aws_domain}
	[ -n "$STS_REGION" ] && [ -n "$(print_aws_credential Token)" ]
}

# print_sts_element NAME prints an element of STS's answer, if it has only the characters of a token.
print_sts_element() {
	tr -d ' \t\r\n' <"$WORK_DIR/token" | sed -n "s|.*<$1>\([A-Za-z0-9._-]*\)</$1>.*|\1|p"
}

# print_sts_error prints the error's code and its fix. It leaves out the message, which may quote the session token.
print_sts_error() {
	sts_error=$(print_sts_element Code)
	printf '%.64s' "${sts_error:-with no error code}"
	case $sts_error in
	OutboundWebIdentityFederationDisabled*) echo ": enable outbound identity federation in the instance's account" ;;
	AccessDenied*) echo ": allow the role sts:GetWebIdentityToken" ;;
	SignatureDoesNotMatch | RequestExpired) echo ": is the clock right?" ;;
	esac
}
