//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"go.yaml.in/yaml/v3"
)

func kubeadmExample(file string) string { return repoPath("infra/kubeadm", file) }

const joinTokenPath = "/etc/kubernetes/join-token"

// applyKubeadmFleet applies the example's node config, and returns the fleet's pointer.
func (s *stack) applyKubeadmFleet() string {
	s.t.Helper()
	config := readFile(s.t, kubeadmExample("node.yaml"))
	tokenFlag := s.secretFlag(joinTokenPath, "join-token")
	return s.applyFleet(config, "--cluster", "prod", "--require-role", nodeRole, tokenFlag)
}

// The stand-ins note their arguments in /spied. kubeadm fails while /down exists.
const (
	kubeadmStandIn = `echo "kubeadm $*" >>/spied
[ ! -e /down ] || exit 3
case "$1 $2" in
'token create') cat /next-token ;;
'join --config') cp "$3" /joined ;;
*) exit 2 ;;
esac`
	awsStandIn = `echo "aws $*" >>/spied
[ "$1 $2 $3 $5" = 'secretsmanager put-secret-value --secret-id --secret-string' ] && cp "${6#file://}" /stored`
)

func TestKubeadmExample(t *testing.T) {
	t.Parallel()
	const (
		joinUnit   = "kubeadm-join.service"
		rotateUnit = "kubeadm-rotate.service"
	)
	s := newStack(t)
	secret := "kindling/" + s.name + "/join-token"
	s.createSecret(secret, "none yet")

	control := newHost(t)
	control.env = []string{"SECRET_ID=" + secret}
	control.install("kubeadm", kubeadmStandIn)
	control.install("aws", awsStandIn)
	rotateScript := readFile(t, kubeadmExample("rotate-join-token.sh"))
	writeFile(t, control.root+"/opt/bin/rotate-join-token.sh", rotateScript, 0o755)
	for _, unit := range []string{rotateUnit, "kubeadm-rotate.timer"} {
		control.write(unitDir+unit, readFile(t, kubeadmExample(unit)))
	}
	control.addSystemUnits()
	control.enableAsWritten("kubeadm-rotate.timer")
	equal(t, "systemd's complaints on the control plane", control.verify().exits(t, 0).output(), "")

	s.kindling("check", kubeadmExample("node.yaml")).exits(t, 0)
	s.kindling("cluster", "set", "prod", "--ca-fingerprint", caFingerprint).exits(t, 0)
	pointer := s.applyKubeadmFleet()

	for day, token := range []string{"day001.0123456789abcdef", "day002.fedcba9876543210"} {
		control.write("/next-token", token+"\n")
		rotation := control.startUnit(rotateUnit).exits(t, 0)
		commands := control.read("/spied")
		noSecrets(t, "the rotation's output and commands", rotation.output()+commands, token)
		contains(t, "the rotation's commands", commands, "kubeadm token create --ttl 48h")
		contains(t, "the rotation's commands", commands, "--secret-id "+secret)
		_, err := s.secrets.PutSecretValue(t.Context(), &secretsmanager.PutSecretValueInput{
			SecretId:     &secret,
			SecretString: new(control.read("/stored")),
		})
		check(t, err)

		id := fmt.Sprintf("i-%08d", day)
		node := s.launchInstance(nodeRole, id)
		node.install("kubeadm", kubeadmStandIn)
		node.install("systemctl", `echo "systemctl $*" >>/spied`)
		output := node.provision(pointer).exits(t, 0).output()
		contains(t, "the boot's commands", node.read("/spied"), "systemctl enable --now --no-block "+joinUnit)
		node.startUnit(checkinUnit).exits(t, 0)

		node.write("/down", "")
		output += node.startUnit(joinUnit).exits(t, 1).output()
		list := s.stdoutOf("machine", "list", "--instance-id", id)
		contains(t, "the list", list, "reports failed: kubeadm join exited with 3")
		check(t, os.Remove(node.root+"/down"))
		output += node.startUnit(joinUnit).exits(t, 0).output()
		equal(t, "the failure after a join", s.onlyMachine("--instance-id", id).Reported.Failed, "")

		var joined struct {
			Discovery struct {
				BootstrapToken map[string]any `yaml:"bootstrapToken"`
			}
		}
		check(t, yaml.Unmarshal([]byte(node.read("/joined")), &joined))
		bootstrap := joined.Discovery.BootstrapToken
		equal(t, "the token of the join", bootstrap["token"], any(token))
		equal(t, "the CA of the join", fmt.Sprint(bootstrap["caCertHashes"]), "["+caFingerprint+"]")
		noSecrets(t, "the node's output and commands", output+node.read("/spied"), token)
		equal(t, "the token is still on the node", node.has(joinTokenPath) || node.has("/run/kubeadm-join.yaml"), false)

		node.addSystemUnits()
		node.enableAsWritten(joinUnit)
		equal(t, "systemd's complaints on the node", node.verify().exits(t, 0).output(), "")
		contains(t, "the join unit", node.read(unitDir+joinUnit), "\nRequires="+checkinUnit+"\nAfter="+checkinUnit)
	}

	control.write("/down", "")
	control.startUnit(rotateUnit).exits(t, 3)
	writes := strings.Count(control.read("/spied"), "put-secret-value")
	equal(t, "writes of the secret, after a failed rotation", writes, 2)
	left, _ := filepath.Glob(control.root + "/run/join-token.*")
	equal(t, "tokens left on the control plane", len(left), 0)
}
