# shellcheck shell=sh
# This part chooses how the machine proves who it is, beyond holding the check-in secret.
#
# If it needs a proof, that is of a required role (41-proof-aws.sh), or for a trust (42-challenge.sh). Each has
# these three functions. A new kind of trust needs none of them: see 42-challenge.sh.
#   KIND_proof_require_tools    It ends the agent if the image lacks a tool that the proof needs.
#   KIND_proof_prepare          It runs before each try, sets ROUTE_SUFFIX and PROOF, and prints curl's configuration
#                               for the request. It returns TRY_AGAIN if the proof cannot be had yet, and FAILED if
#                               the service has refused the machine.
#   KIND_proof_explain_retry    It may give a hint after a try that will be repeated, going by HTTP_STATUS.

# This is the answer to the service's challenge, for the body of the check-in. It needs no escaping in JSON, and is
# empty without a trust.
# shellcheck disable=SC2034 # The check-in reads it.
PROOF=''

# This follows /v1/checkin or /v1/refresh in the request's path.
# shellcheck disable=SC2034 # The check-in reads it.
ROUTE_SUFFIX=''

# These are the members of a JSON object that tell the service which machine asks: the check-in secret or the
# machine's name, and the machine key. The caller of KIND_proof_prepare sets them.
# shellcheck disable=SC2034 # The challenge reads it.
CREDENTIALS=''

# run_proof_step STEP calls one of the three functions for this machine's kind of proof.
run_proof_step() {
	#if trust
	if [ -n "$HAS_TRUST" ]; then
		"trust_proof_$1"
		return
	fi
	#end
	#if role trust
	if [ -n "$SIGNING_REGION" ]; then
		"aws_proof_$1"
		return
	fi
	#end
	true
}
