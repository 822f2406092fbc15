package tencent

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"externalip.dev/operator/internal/cloudmodel"
)

const maxClockSkew = 5 * time.Minute

var authorization = regexp.MustCompile(`^TC3-HMAC-SHA256 Credential=([^/]*)/([^/]+)/([^/]+)/tc3_request, ` +
	`SignedHeaders=content-type;host, Signature=(\w+)$`)

// verify checks a TC3 signature, and returns the service that its scope names.
func (s *Simulator) verify(request *http.Request, body []byte) (service string, err error) {
	match := authorization.FindStringSubmatch(request.Header.Get("Authorization"))
	if match == nil || request.Method != http.MethodPost || request.URL.Path != "/" {
		return "", cloudmodel.Refuse("AuthFailure.InvalidAuthorization", "The Authorization header is malformed.")
	}
	id, date, service, signature := match[1], match[2], match[3], match[4]
	if s.AnyKey {
		return service, nil
	}
	if id != SecretID {
		return "", cloudmodel.Refuse("AuthFailure.SecretIdNotFound", "The SecretId "+id+" is not found.")
	}
	timestamp := request.Header.Get("X-TC-Timestamp")
	seconds, _ := strconv.ParseInt(timestamp, 10, 64)
	sent := time.Unix(seconds, 0)
	if time.Since(sent).Abs() > maxClockSkew || sent.UTC().Format(time.DateOnly) != date {
		return "", cloudmodel.Refuse("AuthFailure.SignatureExpire", "The signature has expired.")
	}

	headers := "content-type:" + request.Header.Get("Content-Type") + "\nhost:" + request.Host + "\n"
	canonical := strings.Join([]string{"POST", "/", "", headers, "content-type;host", digest(body)}, "\n")
	scope := date + "/" + service + "/tc3_request"
	toSign := strings.Join([]string{"TC3-HMAC-SHA256", timestamp, scope, digest([]byte(canonical))}, "\n")
	key := []byte("TC3" + SecretKey)
	for _, part := range []string{date, service, "tc3_request", toSign} {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	if hex.EncodeToString(key) != signature {
		return "", cloudmodel.Refuse("AuthFailure.SignatureFailure", "The provided credentials could not be validated.")
	}
	return service, nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
