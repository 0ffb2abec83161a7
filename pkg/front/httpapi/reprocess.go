package httpapi

import "github.com/millrace/millrace/pkg/wire"

func (c *call) browse() error {
	request := wire.BrowseRequest{PageRequest: c.query.page(), State: wire.State(c.query.text("state"))}
	if c.query.err != nil {
		return c.query.err
	}
	reply, err := c.Broker.Browse(c.ctx, c.caller, c.address, request)
	if err == nil {
		c.sendAppended(jsonType, wire.LikelySize(reply.Messages), reply.AppendJSON)
	}
	return err
}

func (c *call) countErrors() error {
	state := wire.State(c.query.text("state"))
	return answerPage(c, func(page wire.PageRequest) (wire.ErrorsReply, error) {
		return c.Broker.Errors(c.ctx, c.caller, c.address, wire.BrowseRequest{PageRequest: page, State: state})
	})
}

func (c *call) message() error {
	message, err := c.Broker.Message(c.ctx, c.caller, c.address, c.id)
	if err == nil {
		c.sendAppended(jsonType, wire.LikelySize([]wire.Received{message}), message.AppendJSON)
	}
	return err
}

func (c *call) skip() error {
	return c.answerDeleted(c.Broker.Skip(c.ctx, c.caller, c.address, c.id))
}

func (c *call) retry() error {
	var request wire.RetryRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.answer(struct{}{}, c.Broker.Retry(c.ctx, c.caller, c.address, c.id, request))
}

func (c *call) retryAll() error {
	var request wire.BulkRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.answer(c.Broker.RetryAll(c.ctx, c.caller, c.address, request))
}

func (c *call) purge() error {
	var request wire.BulkRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.answer(c.Broker.Purge(c.ctx, c.caller, c.address, request))
}
