"""The losses that are not part of a Hugging Face model. Each module holds the models that it trains."""

import copy
from typing import Any

import torch
from torch import nn
from torch.nn import functional

DIFFUSION_STEPS = 1000


class Retrieval(nn.Module):
    """DPR: each question must pick its own passage from all those of the batch."""

    def __init__(self, question_encoder: Any, ctx_encoder: Any) -> None:
        super().__init__()
        self.question_encoder, self.ctx_encoder = question_encoder, ctx_encoder

    def forward(self, question_ids: Any, passage_ids: Any) -> dict[str, Any]:
        questions = self.question_encoder(question_ids).pooler_output
        scores = (questions @ self.ctx_encoder(passage_ids).pooler_output.T).float()
        own = torch.arange(len(scores), device=scores.device)
        return {"loss": functional.cross_entropy(scores, own), "scores": scores}


class Preference(nn.Module):
    """DPO: the policy must favour the chosen answer by more than its frozen copy does."""

    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy, self.beta = policy, 0.1
        self.reference = copy.deepcopy(policy).requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Any:
        # Dropout would part the two models before any step.
        super().train(False)
        self.training = mode
        return self

    def forward(
        self, chosen_ids: Any, chosen_mask: Any, rejected_ids: Any, rejected_mask: Any
    ) -> dict[str, Any]:
        """The masks are 1 on the answers, and 0 on the prompts and on the padding after them."""
        ids, mask = torch.cat([chosen_ids, rejected_ids]), torch.cat([chosen_mask, rejected_mask])

        def likelihood(model: Any) -> Any:
            odds = model(ids).logits[:, :-1].float().log_softmax(-1)
            return (odds.gather(2, ids[:, 1:, None])[..., 0] * mask[:, 1:]).sum(1)

        rewards = self.beta * (likelihood(self.policy) - likelihood(self.reference)).view(2, -1)
        return {"loss": -functional.logsigmoid(rewards[0] - rewards[1]).mean(), "rewards": rewards}


class Denoising(nn.Module):
    """DDPM with a linear schedule: the model must find the noise that was added to the latents."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer
        signal = (1 - torch.linspace(1e-4, 0.02, DIFFUSION_STEPS)).cumprod(0)
        self.register_buffer("signal", signal, persistent=False)

    def forward(self, latents: Any, noise: Any, timesteps: Any, labels: Any) -> dict[str, Any]:
        signal = functional.embedding(timesteps, self.signal[:, None])[..., None, None]
        noisy = (signal.sqrt() * latents + (1 - signal).sqrt() * noise).to(latents.dtype)
        # The channels beyond the latents' are variances, which this loss does not train.
        found = self.transformer(noisy, timesteps, labels).sample[:, : latents.shape[1]]
        return {"loss": functional.mse_loss(found.float(), noise.float()), "noise": found}
