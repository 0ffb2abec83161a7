package httpapi

import "github.com/millrace/millrace/pkg/wire"

func (c *call) declareQueue() error {
	var changes wire.QueueChanges
	if err := c.decode(&changes); err != nil {
		return err
	}
	return c.answerCreated(c.Broker.DeclareQueue(c.ctx, c.caller, c.address.Queue, changes))
}

func (c *call) declareTopic() error {
	var changes wire.TopicChanges
	if err := c.decode(&changes); err != nil {
		return err
	}
	return c.answerCreated(c.Broker.DeclareTopic(c.ctx, c.caller, c.address.Topic, changes))
}

func (c *call) subscribe() error {
	var changes wire.SubscriptionChanges
	if err := c.decode(&changes); err != nil {
		return err
	}
	return c.answerCreated(c.Broker.Subscribe(c.ctx, c.caller, c.address.Topic, c.address.Subscription, changes))
}

func (c *call) describeQueue() error {
	return c.answer(c.Broker.Queue(c.ctx, c.caller, c.address.Queue))
}

func (c *call) describeTopic() error {
	return c.answer(c.Broker.Topic(c.ctx, c.caller, c.address.Topic))
}

func (c *call) describeSubscription() error {
	return c.answer(c.Broker.Subscription(c.ctx, c.caller, c.address.Topic, c.address.Subscription))
}

func (c *call) listQueues() error {
	return answerPage(c, func(page wire.PageRequest) (wire.QueueList, error) {
		return c.Broker.ListQueues(c.ctx, c.caller, page)
	})
}

func (c *call) listTopics() error {
	return answerPage(c, func(page wire.PageRequest) (wire.TopicList, error) {
		return c.Broker.ListTopics(c.ctx, c.caller, page)
	})
}

func (c *call) listSubscriptions() error {
	return answerPage(c, func(page wire.PageRequest) (wire.SubscriptionList, error) {
		return c.Broker.ListSubscriptions(c.ctx, c.caller, c.address.Topic, page)
	})
}

func (c *call) delete() error {
	force := c.query.bool("force")
	if c.query.err != nil {
		return c.query.err
	}
	return c.answerDeleted(c.Broker.Delete(c.ctx, c.caller, c.address, force))
}

func (c *call) createKey() error {
	var request wire.KeyRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	key, err := c.Broker.CreateKey(c.ctx, c.caller, request)
	return c.answerCreated(key, true, err)
}

func (c *call) listKeys() error {
	return answerPage(c, func(page wire.PageRequest) (wire.KeyList, error) {
		return c.Broker.ListKeys(c.ctx, c.caller, page)
	})
}

func (c *call) deleteKey() error {
	return c.answerDeleted(c.Broker.DeleteKey(c.ctx, c.caller, c.id))
}
