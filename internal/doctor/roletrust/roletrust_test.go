package roletrust

import (
	"strings"
	"testing"
)

func TestOtherPrincipals(t *testing.T) {
	const ec2 = `{"Effect":"Allow","Principal":{"Service":"ec2.amazonaws.com"}}`
	for statements, want := range map[string]string{
		ec2: "",
		`[` + ec2 + `,{"Effect":"Deny","Principal":"*"}]`:                                      "",
		`[` + ec2 + `,{"Effect":"Allow","Principal":{"AWS":["arn:aws:iam::1:root"]}}]`:         "arn:aws:iam::1:root",
		`{"Effect":"Allow","Principal":{"Service":["ec2.amazonaws.com","ssm.amazonaws.com"]}}`: "ssm.amazonaws.com",
		`{"Effect":"Allow","Principal":"*"}`:                                                   "*",
		`{"Effect":"Allow","NotPrincipal":{"AWS":"arn:aws:iam::1:root"}}`:                      "*",
	} {
		got, err := otherPrincipals(`{"Statement": ` + statements + `}`)
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: %v, %v", statements, got, err)
		}
	}
}
