# shellcheck shell=sh
# This part answers a tpm trust. The service encrypts a credential to the TPM's endorsement key, and only that TPM can
# open it.
#
# With no resource manager, each tool leaves its keys loaded, and a TPM may have room for only three. So every tool
# runs through run_tpm_tool, which unloads them.

answer_tpm_challenge() {
	if ! has_program tpm2_activatecredential; then
		miss_proof_tool "a tpm trust needs tpm2-tools: add them to the image"
		return
	fi
	take_tpm_step ensure_activation_keys || return
	endorsement_key=$(base64 <"$WORK_DIR/proof-ek.pub" | tr -d '\n')
	object_name=$(base64 <"$WORK_DIR/proof-object.name" | tr -d '\n')
	ask_for_challenge ",\"endorsementKey\":\"$endorsement_key\",\"objectName\":\"$object_name\"" || return
	take_tpm_step open_credential || return
	# shellcheck disable=SC2034 # The check-in reads it.
	PROOF=$(reply_value prefix | cat - "$WORK_DIR/opened" | tr -cd 'A-Za-z0-9._:+/=-')
}

# take_tpm_step FUNCTION drops the tools' output, which has the opened credential. After a failure the next try makes
# the keys again, in case the TPM was reset.
take_tpm_step() {
	"$1" >/dev/null 2>"$WORK_DIR/tpm.log"
	tpm_step_result=$?
	if [ "$tpm_step_result" -ne 0 ]; then
		rm -f "$WORK_DIR/proof-object.name"
		postpone_proof "the TPM is missing or refused: $(grep -m 1 '^ERROR' "$WORK_DIR/tpm.log" | tr -cd ' -~')"
	fi
}

# ensure_activation_keys makes the endorsement key, and the object to which a TPM wants a credential to be addressed.
# Any object will do. Both are kept for the whole run, because a TPM may take many seconds to derive an RSA key.
ensure_activation_keys() {
	if [ -s "$WORK_DIR/proof-object.name" ]; then
		return 0
	fi
	run_tpm_tool tpm2_createek --key-algorithm rsa \
		--ek-context "$WORK_DIR/proof-ek.ctx" --public "$WORK_DIR/proof-ek.pub" || return
	run_tpm_tool tpm2_createprimary --hierarchy n --key-algorithm ecc \
		--key-context "$WORK_DIR/proof-object.ctx" || return
	run_tpm_tool tpm2_readpublic --object-context "$WORK_DIR/proof-object.ctx" --name "$WORK_DIR/proof-object.name"
}

# open_credential opens the credential of the last reply, into WORK_DIR/opened.
open_credential() {
	encoded_credential=$(reply_value credential)
	printf '%s' "${encoded_credential#base64:}" | base64 -d >"$WORK_DIR/credential" || return
	tpm2_startauthsession --policy-session --session "$WORK_DIR/session.ctx" || return
	activate_in_session
	activation_result=$?
	tpm2_flushcontext "$WORK_DIR/session.ctx"
	return "$activation_result"
}

# activate_in_session first meets the endorsement key's policy, which asks for the password of the endorsement
# hierarchy. That is empty unless the TPM's owner has set one.
activate_in_session() {
	tpm2_policysecret --session "$WORK_DIR/session.ctx" --object-context e || return
	run_tpm_tool tpm2_activatecredential --credentialedkey-context "$WORK_DIR/proof-object.ctx" \
		--credentialkey-context "$WORK_DIR/proof-ek.ctx" --credentialkey-auth "session:$WORK_DIR/session.ctx" \
		--credential-blob "$WORK_DIR/credential" --certinfo-data "$WORK_DIR/opened"
}

# run_tpm_tool COMMAND... runs a tool, and then unloads its keys, even if it failed.
run_tpm_tool() {
	"$@"
	tool_result=$?
	tpm2_flushcontext --transient-object
	return "$tool_result"
}
