#!/bin/sh
# This runs each line that the test sends to the second serial port, and then prints its exit status.
exec </dev/ttyS1 >/dev/ttyS1 2>&1
stty raw -echo
echo "test-shell: ready"
while read -r line; do
	(eval "$line") </dev/null
	printf '\ntest-shell: exit %s\n' "$?"
done
