package admitd

// Queued returns how many calls wait to be merged.
func (c *Client) Queued() int {
	c.link.queue.mu.Lock()
	defer c.link.queue.mu.Unlock()
	return len(c.link.queue.waiting)
}
