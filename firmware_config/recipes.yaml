# A Home Assistant package. See docs/home-assistant.md.

# Last seen where. For each person, copy this list item and replace "ada" and "Ada" throughout.
template:
  - triggers:
      - trigger: mqtt
        topic: depthid/+/event
      - trigger: mqtt
        topic: depthid/+/visit
    conditions:
      - condition: template
        value_template: "{{ trigger.payload_json.person == 'ada' }}"
      # `left` comes seconds after the last sight, by when another board may have seen them. `visit` has the true time.
      - condition: template
        value_template: "{{ trigger.payload_json.get('event_type') != 'left' }}"
      - condition: template
        value_template: >-
          {{ as_timestamp(trigger.payload_json.get('end') or trigger.payload_json.time)
             > as_timestamp(state_attr('sensor.ada_last_seen_where', 'time'), 0) }}
    sensor:
      - name: Ada last seen where
        unique_id: depthid_ada_last_seen_where
        state: "{{ trigger.topic.split('/')[1] }}"
        attributes:
          time: "{{ trigger.payload_json.get('end') or trigger.payload_json.time }}"

# Stranger notice.
automation:
  - id: depthid_stranger_notice
    alias: depthid stranger notice
    mode: single
    max_exceeded: silent
    triggers:
      - trigger: mqtt
        topic: depthid/+/event
    conditions:
      - condition: template
        value_template: "{{ trigger.payload_json.event_type == 'unknown' }}"
      # A broker that stalls can pass an event on late.
      - condition: template
        value_template: "{{ (as_timestamp(now()) - as_timestamp(trigger.payload_json.time)) | abs < 5 }}"
    actions:
      - action: persistent_notification.create
        data:
          title: Someone unknown
          message: "A face that is not enrolled was seen at {{ trigger.topic.split('/')[1] }}."
      # A guest who stays would otherwise cause a notice at every pass.
      - delay:
          minutes: 5
