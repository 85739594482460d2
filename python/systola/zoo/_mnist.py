"""LeNet and a multilayer perceptron, as models that save to Hugging Face checkpoints."""

import itertools
from typing import Any

import transformers
from huggingface_hub.dataclasses import strict
from torch import nn
from transformers import initialization
from transformers.modeling_outputs import ImageClassifierOutput


@strict
class MLPConfig(transformers.PreTrainedConfig):
    model_type = "mlp"

    image_size: int = 28
    num_channels: int = 1
    hidden_sizes: list[int] | tuple[int, ...] = (512, 256)


@strict
class LeNetConfig(MLPConfig):
    model_type = "lenet"

    hidden_sizes: list[int] | tuple[int, ...] = (120, 84)
    feature_maps: list[int] | tuple[int, ...] = (6, 16)


class MLPForImageClassification(transformers.PreTrainedModel):
    config_class: Any = MLPConfig
    main_input_name = "pixel_values"

    def __init__(self, config: MLPConfig) -> None:
        super().__init__(config)
        self.features, width = self._features(config)
        self.classifier = nn.Sequential(nn.Flatten())
        for inputs, outputs in itertools.pairwise([width, *config.hidden_sizes]):
            self.classifier.extend([nn.Linear(inputs, outputs), nn.ReLU()])
            width = outputs
        self.classifier.append(nn.Linear(width, config.num_labels))
        self.post_init()

    @staticmethod
    def _features(config: Any) -> tuple[Any, int]:
        """The layers before the dense ones, and how many numbers they give."""
        return nn.Identity(), config.num_channels * config.image_size**2

    def _init_weights(self, module: Any) -> None:
        if isinstance(module, nn.Linear | nn.Conv2d):
            initialization.kaiming_normal_(module.weight)
            initialization.zeros_(module.bias)

    def forward(self, pixel_values: Any, labels: Any = None) -> Any:
        logits = self.classifier(self.features(pixel_values))
        loss = None if labels is None else nn.functional.cross_entropy(logits.float(), labels)
        return ImageClassifierOutput(loss=loss, logits=logits)


class LeNetForImageClassification(MLPForImageClassification):
    config_class = LeNetConfig

    @staticmethod
    def _features(config: Any) -> tuple[Any, int]:
        layers, side, maps = nn.Sequential(), config.image_size, config.num_channels
        for outputs in config.feature_maps:
            padding = 0 if layers else 2  # LeNet-5 sets MNIST's 28 pixels in a field of 32.
            layers.extend(
                [nn.Conv2d(maps, outputs, 5, padding=padding), nn.ReLU(), nn.MaxPool2d(2)]
            )
            side, maps = (side + 2 * padding - 4) // 2, outputs
        if side < 1:
            raise ValueError(
                f"an image_size of {config.image_size} is too small for its feature_maps"
            )
        return layers, maps * side**2
