// Package identity reads a TPM's attestation key. It checks what the key says of itself, which
// does not prove that a TPM holds it.
package identity

import (
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"

	"github.com/google/go-tpm/legacy/tpm2"

	"kindling/internal/machine"
	"kindling/internal/refusal"
)

const maxPublic = 1024

var errUnreadable = refusal.New(refusal.InvalidRequest,
	"public must be an RSA or ECC key as a TPM2B_PUBLIC or TPMT_PUBLIC of at most %d bytes, as `tpm2_createak --public` writes it", maxPublic)

// Parse accepts a restricted signing key that cannot leave its TPM.
func Parse(data []byte) (machine.AttestationKey, error) {
	if len(data) > 2 && int(binary.BigEndian.Uint16(data)) == len(data)-2 {
		data = data[2:] // a TPM2B's size
	}
	if len(data) > maxPublic {
		return machine.AttestationKey{}, errUnreadable
	}
	public, err := tpm2.DecodePublic(data)
	if err != nil {
		return machine.AttestationKey{}, errUnreadable
	}
	const required = tpm2.FlagSign | tpm2.FlagRestricted | tpm2.FlagFixedTPM
	if public.Attributes&(required|tpm2.FlagDecrypt) != required {
		return machine.AttestationKey{}, refusal.New(refusal.InvalidRequest,
			"an attestation key has the attributes sign, restricted and fixedtpm, and not decrypt: make one with tpm2_createak")
	}
	key, err := public.Key()
	if err != nil {
		return machine.AttestationKey{}, errUnreadable
	}
	if k, ok := key.(*rsa.PublicKey); ok && k.N.BitLen() < 2048 {
		return machine.AttestationKey{}, refusal.New(refusal.InvalidRequest, "an RSA attestation key has at least 2048 bits")
	}
	der, err := x509.MarshalPKIXPublicKey(key) // which refuses a point that is not on its curve
	if err != nil {
		return machine.AttestationKey{}, errUnreadable
	}
	sum := sha256.Sum256(der)
	return machine.AttestationKey{
		PEM: string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), Fingerprint: "sha256:" + hex.EncodeToString(sum[:]), Public: data,
	}, nil
}
