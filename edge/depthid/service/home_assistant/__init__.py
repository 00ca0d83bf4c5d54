"""Makes the daemon appear in Home Assistant, through MQTT discovery."""
