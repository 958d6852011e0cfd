# shellcheck shell=sh
# This part answers a gcp trust with the instance's identity token.

# answer_gcp_challenge asks for the full format, because only that names the project and the instance. It never goes
# through a proxy. The variable that overrides the server is that of Google's libraries.
answer_gcp_challenge() {
	gcp_metadata=http://${GCE_METADATA_HOST:-metadata.google.internal}
	request_token "the metadata server at $gcp_metadata" --noproxy '*' --header 'Metadata-Flavor: Google' \
		--get --data format=full --data-urlencode "audience=$(reply_value audience)" \
		--url "$gcp_metadata/computeMetadata/v1/instance/service-accounts/default/identity" || return
	if [ "$TOKEN_STATUS" != 200 ]; then
		postpone_proof "the metadata server answered $TOKEN_STATUS: does the instance have a service account?"
		return
	fi
	use_token "the metadata server" "$(cat "$WORK_DIR/token")"
}
