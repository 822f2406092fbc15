package gce

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Nowhere is a loopback port on which nothing answers. It stands in for the metadata server and the token server.
const Nowhere = "127.0.0.1:9"

// CredentialsFile returns the path of a dummy service account's key, which signs its own tokens and opens nothing but
// the simulator. All processes of a user share the file, since none of them knows when it could be removed.
func CredentialsFile() (string, error) {
	path := filepath.Join(os.TempDir(), fmt.Sprintf("externalip-simulated-gcp-%d.json", os.Getuid()))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "externalip-simulated-gcp")
	if err != nil {
		return "", err
	}
	block := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}
	err = json.NewEncoder(file).Encode(map[string]string{
		"type": "service_account", "project_id": Project, "client_email": "operator@" + Project + ".invalid",
		"private_key_id": "simulated", "private_key": string(pem.EncodeToMemory(block)),
		"token_uri": "http://" + Nowhere + "/token",
	})
	return path, errors.Join(err, file.Close(), os.Rename(file.Name(), path))
}
