#!/bin/sh
# Kindling's agent. Its source is in internal/agent/script.
#   agent checkin [--hold SECONDS]
#   agent status [--address ADDRESS|auto]... [--failed MESSAGE | --ok]
#if cluster
#   agent directory [--format json|hosts|known_hosts] [--wait MEMBERS] [--hold SECONDS]
#       --wait takes 1 to 10000; --hold is 60 by default, 1800 with --wait, and at most 86400
#end
#   agent refresh
#   agent forget
