blueprint:
  name: When depthid sees someone
  description: >-
    Runs actions when a depthid board identifies someone, sees a stranger, or a visit ends.
    It listens to the board's event topic, which is never retained, so no restart or reconnect can fire it.
    In the actions, trigger.payload_json.person is the name.
  domain: automation
  input:
    device:
      name: Device
      description: The board's device name, as in depthid/hall/event. A + stands for every board.
      selector:
        text:
    event_type:
      name: Event
      default: identified
      selector:
        select:
          options: [identified, unknown, left]
    people:
      name: People
      description: Names exactly as enrolled. Leave empty for anyone.
      default: []
      selector:
        text:
          multiple: true
    actions:
      name: Actions
      selector:
        action:

mode: queued

trigger_variables:
  device: !input device

variables:
  event_type: !input event_type
  people: !input people

triggers:
  - trigger: mqtt
    topic: "depthid/{{ device }}/event"

conditions:
  - alias: The chosen kind of event
    condition: template
    value_template: "{{ trigger.payload_json.event_type == event_type }}"
  - alias: One of the chosen people
    condition: template
    value_template: "{{ not people or trigger.payload_json.person in people }}"
  - alias: Fresh, since a broker that stalls can pass an event on late
    condition: template
    value_template: "{{ (as_timestamp(now()) - as_timestamp(trigger.payload_json.time)) | abs < 5 }}"

actions: !input actions
