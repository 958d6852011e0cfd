package identity_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/google/go-tpm/legacy/tpm2"

	"kindling/internal/identity"
	"kindling/internal/refusal"
	. "kindling/internal/testkit"
)

// rsaSigningKey returns the public part of a new key, as a TPM encodes it.
func rsaSigningKey(t testing.TB, bits int) []byte {
	key := Must(rsa.GenerateKey(rand.Reader, bits))(t)
	public := tpm2.Public{
		Type:       tpm2.AlgRSA,
		NameAlg:    tpm2.AlgSHA256,
		Attributes: tpm2.FlagSignerDefault,
		RSAParameters: &tpm2.RSAParams{
			Sign:       &tpm2.SigScheme{Alg: tpm2.AlgRSASSA, Hash: tpm2.AlgSHA256},
			KeyBits:    uint16(bits),
			ModulusRaw: key.N.Bytes(),
		},
	}
	return Must(public.Encode())(t)
}

func FuzzAttestationKey(f *testing.F) {
	for bits, valid := range map[int]bool{1024: false, 2048: true} {
		public := rsaSigningKey(f, bits)
		if _, err := identity.ParseAttestationKey(public); (err == nil) != valid {
			f.Errorf("%d bits: %v", bits, err)
		}
		f.Add(public)
	}
	f.Add([]byte("\x00\x23\x00\x0b\x00\x05\x00\x72\x00\x00\x00\x10\x00\x10\x00\x03\x00\x10\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, public []byte) {
		key, err := identity.ParseAttestationKey(public)
		if err != nil {
			if refusal.ReasonOf(err) != refusal.InvalidRequest {
				t.Fatal(err)
			}
			return
		}
		block, _ := pem.Decode([]byte(key.PEM))
		Must(x509.ParsePKIXPublicKey(block.Bytes))(t)
	})
}
