# Applies begin from 9:00 to 17:00 on Monday to Thursday, and not for two weeks from 22 December.
apiVersion: furrow.dev/v1alpha1
kind: PlanPolicy
metadata:
  name: office-hours
spec:
  namespaceSelector:
    matchLabels: {environment: production}
  windows:
    - {type: allow, cron: "0 9 * * mon-thu", duration: 8h, timeZone: Europe/Berlin}
    - {type: deny, cron: "0 0 22 dec *", duration: 336h, timeZone: Europe/Berlin}
