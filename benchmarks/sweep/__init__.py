"""Every public function, command and explorer action, on every container and shape."""
