"""AutoEDA against its peers on COCO's bbob and bbob-mixint suites."""
