package client

import (
	"context"
	"io"
	"net/http"
)

// Backup streams a backup of an embedded broker to out, for as long as ctx
// allows. It is not retried. After an error, what out holds is of no use.
func (c *Client) Backup(ctx context.Context, out io.Writer) (written int64, err error) {
	response, failed := c.send(ctx, ctx, &call{method: http.MethodGet, path: "/v1/backup"})
	if failed != nil {
		return 0, failed.err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := readBody(response) // The status is worth reporting without it.
		return 0, problemOf(response, body)
	}
	if written, err = io.Copy(out, response.Body); err != nil {
		return written, failure(CodeOutcomeUnknown, err,
			"the backup broke off after %d bytes: %v: check the free space and the broker's log, and take it again", written, err)
	}
	return written, nil
}
