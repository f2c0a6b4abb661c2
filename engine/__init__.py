"""The embedded switch: BMv2 JSON translated to C, served over P4Runtime."""
